# @package _global_
# The parts test with fewer views: `detect`, the three stages, and two FBP baselines.
defaults:
  - override /data: parts

name: limit_views
model_file: packaged
sizes: {val: 8, test: 50, clean: 0}
data:
  seed: ${seed}  # nothing is trained, so the seed draws the parts
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.views: 8,12,16,32
      detector: auto,sinogram,fbp_contrast,fbp_blobs
      seed: 0,1,2
