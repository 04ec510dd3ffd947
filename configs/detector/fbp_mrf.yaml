_target_: sinospect.baselines.slices.SliceDetector
segment:
  _target_: sinospect.baselines.mrf.Mrf
