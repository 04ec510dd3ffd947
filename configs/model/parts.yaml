# The packaged model: it reads 64 views, at any scale of values.
_target_: sinospect.detection.model.Model
architecture:
  _target_: sinospect.detection.network.Architecture
  widths: [32, 48, 64, 96, 128]
  encoder: [1, 2, 2, 2, 2]
  decoder: [1, 1, 1, 1]
  stem: [1, 4]
  skips: add
  outputs: mask+paths
features:
  _target_: sinospect.detection.features.Features
  channels: [sinogram, ramp]
  scale: null
  views: 64
refinement:
  _target_: sinospect.detection.network.Architecture
  widths: [32, 48, 64, 96, 96]
  encoder: [1, 2, 2, 2, 2]
  decoder: [1, 1, 1, 1]
  stem: [2, 2]
  skips: add
  outputs: shares
