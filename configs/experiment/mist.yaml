# @package _global_
# MIST and its baselines, each given an object's box grown by 5% to 30% on every side.
defaults:
  - override /data: images

name: mist
study:
  _target_: sinospect.experiments.studies.organs.MistStudy
  root: ${data.root}
  names: ["*"]  # patterns that choose among the images
  simulated: 12  # slices, when there is no folder
  size: 512  # of simulated slices
  thin: false  # whether simulated organs are thin, curved bands
  swept: 6  # objects in the sweeps
  radii: [10, 20, 30, 45, 60]
  iterations: [1, 2, 3, 5, 8]
