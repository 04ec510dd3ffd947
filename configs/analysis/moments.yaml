# For cone beams: the centre and the volume from the moments of the path lengths.
_target_: sinospect.detection.analysis.moments.MomentAnalysis
