"""The baselines: the paper's stages, and detectors that reconstruct and then segment."""
