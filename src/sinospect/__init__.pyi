from .classical.distortion.calibrate import calibrate as calibrate
from .classical.distortion.undistort import undistort as undistort
from .classical.grabcut.grabcut import grabcut as grabcut
from .classical.porosity.porosity import porosity as porosity
from .classical.segmentation.segment import segment as segment
from .defects import Defect as Defect
from .defects import Detections as Detections
from .detection.model import Model as Model
from .errors import InputError as InputError
from .experiments.api import Run as Run
from .experiments.api import evaluate as evaluate
from .experiments.api import run as run
from .experiments.api import train as train
from .inspection.detect import detect as detect
from .inspection.reference.comparison import Comparison as Comparison
from .inspection.reference.good_part import Reference as Reference
from .inspection.result import Inspection as Inspection
from .inspection.verdict import Limits as Limits
from .parallel.spreading import cluster as cluster
from .scans.options import ScanOptions as ScanOptions
from .scans.reconstruction import reconstruct as reconstruct
from .tomography.backprojection import fbp as fbp
from .tomography.cone import ConeBeam as ConeBeam
from .tomography.fdk import fdk as fdk
from .tomography.geometry import ParallelBeam as ParallelBeam
from .tomography.projection import project as project

__version__: str
