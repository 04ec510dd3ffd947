# The fast network, reading each cone-beam projection as an image.
defaults:
  - fast
  - _self_

features:
  channels: [sinogram, ramp, laplacian]
  reads_projections: true
