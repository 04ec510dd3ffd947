_target_: sinospect.detection.separation.masks.MaskBackprojection
floor: 0.09
least_share: 0.33
