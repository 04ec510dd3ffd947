# Castings in a cone beam. Use it with experiment=cone, and model.features.scale=null.
_target_: sinospect.datasets.projections.ConeDataset
family:
  _target_: sinospect.simulation.solid_castings.SolidCastings
  kinds: [ordinary]
  hosts: [rod, bar, block, bored, pinned, flange, stepped, lobed, halves, pieces]
  instrument: plain
  defects: null  # these three replace each kind's own count, size and contrast
  radius_px: null
  contrast: null
views: 32
size: 256  # the detector's rows and columns
half_angle: 9
seed: 1401
sizes: ${sizes}
