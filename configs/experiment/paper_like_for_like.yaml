# @package _global_
# The paper's method, rebuilt, with the data, the budget and the schedule of experiment=quick.
# For patients, add data=patient data.root=DIR.
defaults:
  - override /model: paper
  - override /separation: hough
  - override /analysis: paper

name: paper_like_for_like
evaluation:
  true_evidence: true
  other_stages:
    ours:
      separation: {_target_: sinospect.detection.separation.masks.MaskBackprojection}
      analysis: {_target_: sinospect.detection.analysis.patches.PatchAnalysis}
    ours_outline:
      separation: {_target_: sinospect.detection.separation.edges.EdgeFit}
      analysis: {_target_: sinospect.detection.analysis.arcs.OutlineAnalysis}
