# Simulated defects in one's own scans of defect-free parts.
_target_: sinospect.datasets.planted.PlantedDataset
root: ???
angles: null  # such as 0:180, or a file; needed unless the scans hold their own
include_endpoint: false
center: null
values: null
flats: null
darks: null
transpose: false
rows: null
calibration: null
pixel_size: null
source_axis: null
source_detector: null
defects: [1, 6]
radius_px: [1.5, 20]
contrast: [0.3, 1.0]
blur_px: 0.8
rehearsal: 0.25
seed: 7
sizes: ${sizes}
