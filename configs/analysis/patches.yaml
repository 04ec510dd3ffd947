_target_: sinospect.detection.analysis.patches.PatchAnalysis
