# @package _global_
# The cone experiment from 8 to 128 views, beside FDK. For the model of an earlier run, add
# model_file=FILE.
defaults:
  - cone
  - _self_

name: ablate_cone_views
sizes: {val: 8, test: 40, clean: 0}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.views: 8,16,32,64,128
      detector: auto,fdk_threshold
