defaults:
  - fbp_contrast
  - _self_

reconstruct:
  _target_: sinospect.baselines.sirt.Sirt
