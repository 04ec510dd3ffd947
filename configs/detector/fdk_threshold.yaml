# For cone beams. The thresholds and the least size are tuned on the validation split.
_target_: sinospect.baselines.fdk_threshold.FdkThreshold
