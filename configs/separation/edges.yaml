_target_: sinospect.detection.separation.edges.EdgeFit
