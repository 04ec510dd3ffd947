# The backprojected path lengths alone, without a refinement network.
_target_: sinospect.detection.separation.paths.PathBackprojection
