# Trains, validates and tests on castings with every host, kind of defect and instrument.
# Figures are comparable only while test_family and the values below it stand.
_target_: sinospect.datasets.parts.PartsDataset
family:
  _target_: sinospect.simulation.castings.Castings
test_family:
  _target_: sinospect.simulation.castings.Castings
  kinds: [huge, ordinary, faint, dense, surface_crack, crack, fusion, shrinkage, shallow, packed, crowd, tiny, none]
  hosts: []  # all of them
  instrument: varied
  defects: null  # these three replace each kind's own count, size and contrast
  radius_px: null
  contrast: null
views: 512
columns: 512
arc: 180
seed: 1200
sizes: ${sizes}
