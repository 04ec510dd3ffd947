from .distortion.calibrate import Calibrated as Calibrated
from .distortion.calibration import Calibration as Calibration
from .grabcut.box import Box as Box
from .grabcut.grabcut import Cut as Cut
from .porosity.porosity import Porosity as Porosity
from .segmentation.segment import Segmentation as Segmentation
