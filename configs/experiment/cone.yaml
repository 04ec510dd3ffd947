# @package _global_
# The paper's method in 3D: a U-Net segments cone-beam projections, and the defects' shadows are
# separated and measured in space. For the baseline, add detector=fdk_threshold.
defaults:
  - override /data: cone
  - override /model: projections
  - override /separation: hull
  - override /analysis: moments

name: cone
sizes: {train: 16, val: 16, test: 200, clean: 24}
training:
  steps: 3000
  batch_size: 4
  replay: 2
  strip: [96, 96]  # the rows and columns of one training example
