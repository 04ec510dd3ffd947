# FBP, then a Laplacian of Gaussian at 14 scales. Its threshold is tuned on the validation split.
_target_: sinospect.baselines.laplacian.BlobDetector
