# FBP, then MIST with a marker small enough for defects. Its least contrasts are tuned on the
# validation split.
_target_: sinospect.baselines.slices.SliceDetector
segment:
  _target_: sinospect.baselines.grabcut.MarkedGrabCut
