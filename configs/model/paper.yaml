# The paper's U-Net: three levels from 32 channels and a bottleneck, on the raw sinogram.
_target_: sinospect.detection.model.Model
architecture:
  _target_: sinospect.detection.network.Architecture
  widths: [32, 64, 128, 256]
  encoder: [2, 2, 2, 2]
  decoder: [2, 2, 2]
  stem: [1, 1]
  skips: concat
  outputs: mask
  raw_input: true
features:
  _target_: sinospect.detection.features.Features
  channels: [sinogram]
  scale: 100
  views: null
