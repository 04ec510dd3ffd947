# The window, the blur and the thresholds are tuned on the validation split.
_target_: sinospect.baselines.slices.SliceDetector
segment:
  _target_: sinospect.baselines.thresholds.LocalContrast
