# The paper task in 3D, at half its size. Figures are comparable only while these values stand.
_target_: sinospect.datasets.projections.ConeDataset
family:
  _target_: sinospect.simulation.magic_volume.MagicVolumes
  defects: [1, 3]
  shapes: [ball, cube]
  radius_px: [4, 15]
  contrast: [0.5, 1.0]
  texture: 0.25
views: 32
size: 256  # the detector's rows and columns
half_angle: 9
seed: 1400
sizes: ${sizes}
