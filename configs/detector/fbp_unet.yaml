# @package _global_
# The fast U-Net, trained on windows of FBP slices.
defaults:
  - override /model: slices

detector:
  _target_: sinospect.baselines.slices.SliceDetector
  segment: network
training:
  strip: [96, 96]
