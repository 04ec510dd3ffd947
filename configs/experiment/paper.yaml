# @package _global_
# The paper's method as published: it learns from one disc in each sinogram, and is tested on one
# to three discs. These steps suit a CPU. For patients, add data=patient data.root=DIR.
defaults:
  - paper_like_for_like
  - _self_

name: paper
data:
  defects:
    shapes: [disc]
  training_defects:
    count: [1, 1]
training:
  steps: 1000
  batch_size: 4
  strip: [32, 128]
  learning_rate: 0.001
  weight_decay: 0
  keep_best: true
  mask_weight: 1
