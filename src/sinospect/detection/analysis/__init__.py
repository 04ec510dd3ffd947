"""From a candidate's trace to its measures."""
