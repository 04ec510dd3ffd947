# @package _global_
# Pincushion, S and local distortion on the paper's plate, alone and together.
name: distortion
study:
  _target_: sinospect.experiments.studies.dot_plates.DistortionStudy
  size: 1024
  pitch_px: 34
  noise: 0.02  # of the contrast
  pincushion: 0.04  # at the rim
  twist_deg: 1  # at the rim
  bump_px: 3
  bump_sigma_px: 70
  views: 240  # of the scan with defects
