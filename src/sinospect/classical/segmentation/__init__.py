"""Air, material and voids, by an MRF or by thresholds."""
