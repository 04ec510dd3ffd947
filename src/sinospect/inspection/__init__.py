"""From a scan to its verdict: slabs, the reference part, doubts and limits."""
