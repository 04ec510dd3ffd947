# @package _global_
# The frozen tests of castings: `detect`, and FBP with a blob filter.
defaults:
  - override /data: castings

name: castings
model_file: packaged
sizes: {val: 8, test: 40, clean: 0}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: castings_faint,castings_tiny,castings_crowd,castings_packed,castings_shallow,castings_huge,castings_cracks,castings_shrinkage,castings_clean
      detector: auto,fbp_blobs
