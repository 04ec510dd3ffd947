# The paper's.
_target_: sinospect.baselines.hough.SkeletonHough
