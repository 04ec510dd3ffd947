_target_: sinospect.detection.separation.masks.MaskBackprojection
