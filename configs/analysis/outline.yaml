_target_: sinospect.detection.analysis.arcs.OutlineAnalysis
