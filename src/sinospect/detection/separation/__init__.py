"""From the evidence in a sinogram to one trace for each candidate."""
