# @package _global_
# The paper's method, rebuilt. These steps suit a CPU, and leave its network undertrained.
# For patients, add data=patient data.root=DIR.
defaults:
  - override /model: paper
  - override /separation: hough
  - override /analysis: paper

name: paper
data:
  training_defects:
    count: [1, 1]
    shapes: [disc]
training:
  steps: 400
  stages: 4
  batch_size: 8
  strip: [32, 128]
  learning_rate: 0.001
  weight_decay: 0
  anneal: false
  mask_weight: 1
evaluation:
  true_evidence: true
  other_stages:
    ours:
      separation: {_target_: sinospect.detection.separation.masks.MaskBackprojection}
      analysis: {_target_: sinospect.detection.analysis.patches.PatchAnalysis}
    ours_outline:
      separation: {_target_: sinospect.detection.separation.edges.EdgeFit}
      analysis: {_target_: sinospect.detection.analysis.arcs.OutlineAnalysis}
