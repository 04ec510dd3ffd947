_target_: sinospect.baselines.slices.SliceDetector
segment:
  _target_: sinospect.baselines.thresholds.Otsu
