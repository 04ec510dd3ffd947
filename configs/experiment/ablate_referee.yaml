# @package _global_
# The packaged model on varied parts, with and without its refinement network.
defaults:
  - override /data: varied
  - override /detector: sinogram

name: ablate_referee
model_file: packaged
sizes: {val: 0, test: 100, clean: 0}
data:
  seed: ${seed}  # nothing is trained, so the seed draws the parts
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      separation: auto,vote
      seed: 0,1,2
