# For cone beams: the mask's visual hull, parted at its waists.
_target_: sinospect.detection.separation.hulls.HullSeparation
