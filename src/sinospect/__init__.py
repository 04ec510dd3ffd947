"""Find, separate and measure defects directly in CT sinograms."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Imported on first use, so that a command loads only what it needs.
_HOMES = {
    "Defect": "defects",
    "Inspection": "inspection.detect",
    "InputError": "errors",
    "Model": "detection.model",
    "ParallelBeam": "tomography.geometry",
    "calibrate": "classical.distortion.calibrate",
    "grabcut": "classical.grabcut.grabcut",
    "porosity": "classical.porosity.porosity",
    "segment": "classical.segmentation.segment",
    "undistort": "classical.distortion.calibration",
    "detect": "inspection.detect",
    "Limits": "inspection.verdict",
    "reconstruct": "scans.reconstruction",
    "cluster": "parallel.spreading",
    "fbp": "tomography.backprojection",
    "project": "tomography.projection",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sinospect' has no attribute {name!r}")
    return getattr(import_module(f"sinospect.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
