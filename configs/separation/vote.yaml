# The vote of the path lengths alone, without a referee.
_target_: sinospect.detection.separation.paths.PathBackprojection
floor: 0.12
