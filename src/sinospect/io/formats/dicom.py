"""DICOM files and series."""

import io
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np
import pydicom

from sinospect.arrays import check_voxels
from sinospect.errors import InputError, naming
from sinospect.io.files import check_not_cut, reading
from sinospect.volumes.volume import Volume

# Scanners often bend the standard in tags that do not matter here.
warnings.filterwarnings("ignore", category=UserWarning, module="pydicom")


def dicom_volume(files: Sequence[Path], whole: bool = False) -> Volume:
    """Open a series in HU, sorted along the slices' normal, or the frames of one file.

    `whole` refuses a series from which a slice is missing.
    """

    def named(path: Path) -> AbstractContextManager[None]:
        return naming(path.name) if len(files) > 1 else nullcontext()

    def opened(path: Path) -> tuple[Path, pydicom.Dataset]:
        with named(path):
            return path, _header(path)

    parts = sorted(map(opened, files), key=lambda part: _position(part[1]))
    if len({header.get("SeriesInstanceUID") for _, header in parts}) > 1:
        raise InputError("it holds several DICOM series; put each in a folder of its own")
    first_path, first = parts[0]
    for path, header in parts:
        if (header.Rows, header.Columns) != (first.Rows, first.Columns):
            raise InputError(
                f"{path.name} is {header.Rows} × {header.Columns}, and {first_path.name} is "
                f"{first.Rows} × {first.Columns}; give slices of equal size"
            )
    gaps = np.diff([_position(header) for _, header in parts])
    if whole and len(gaps) > 1:
        # A series may change its spacing, but not for a single step.
        beside = np.maximum(np.r_[gaps[1:], 0], np.r_[0, gaps[:-1]])
        for k in np.flatnonzero((gaps > 1.5 * beside) & (beside > 0)):
            raise InputError(f"a slice is missing after {parts[k][0].name}; restore its file")
    starts = np.cumsum([0, *(_frames(header) for _, header in parts)])

    def page(z: int) -> np.ndarray:
        k = int(np.searchsorted(starts, z, side="right")) - 1
        (path, header), frame = parts[k], int(z - starts[k])
        with named(path), reading(path, "DICOM"):
            source = pydicom.dcmread(path) if _is_deflated(header) else path
            stored = pydicom.pixels.pixel_array(source, index=frame)
            return pydicom.pixels.apply_modality_lut(stored, header)

    voxel_mm = None
    if first.get("PixelSpacing"):
        y, x = map(float, first.PixelSpacing)
        placed = len(gaps) and "ImagePositionPatient" in first
        gap = float(np.median(gaps)) if placed else 0.0
        voxel_mm = (gap or float(first.get("SliceThickness") or x), y, x)
    return Volume(
        shape=(int(starts[-1]), first.Rows, first.Columns),
        dtype=np.dtype(np.float32),
        page=page,
        voxel_mm=voxel_mm,
        patient_id=str(first.get("PatientID") or "") or None,
    )


def _header(path: Path) -> pydicom.Dataset:
    with reading(path, "DICOM"), path.open("rb") as file:
        header = pydicom.dcmread(file, stop_before_pixels=True)
        if header.get("SamplesPerPixel") != 1 or "Columns" not in header:
            raise InputError("it holds no grey image, or is cut short; give only whole slices")
        check_voxels(shape := (_frames(header), header.Rows, header.Columns))
        if not (header.file_meta.TransferSyntaxUID.is_compressed or _is_deflated(header)):
            check_not_cut(path, file.tell() + int(np.prod(shape)) * header.BitsAllocated // 8)
        return header


def _frames(header: pydicom.Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def _is_deflated(header: pydicom.Dataset) -> bool:
    return bool(header.file_meta.TransferSyntaxUID.is_deflated)


def _position(header: pydicom.Dataset) -> float:
    if "ImagePositionPatient" not in header:
        return float(header.get("InstanceNumber") or 0)
    cosines = np.array(header.get("ImageOrientationPatient", (1, 0, 0, 0, 1, 0)), dtype=float)
    return float(np.cross(cosines[:3], cosines[3:]) @ np.array(header.ImagePositionPatient, float))


def window_of(path: Path) -> tuple[float, float] | None:
    header = _header(path)
    level, width = header.get("WindowCenter"), header.get("WindowWidth")
    if level is None or not width:
        return None
    return float(np.ravel(level)[0]), float(np.ravel(width)[0])


def is_negative(path: Path) -> bool:
    return _header(path).get("PhotometricInterpretation") == "MONOCHROME1"


def rewrite_dicom(source: Path, target: Path, change: Callable[[np.ndarray], np.ndarray]) -> int:
    """Change the stored (frames, rows, columns), and return how many frames there are.

    The header is kept, as that of a derived image with a new identifier and no compression.
    """
    count = _frames(_header(source))
    with reading(source, "DICOM"):
        dataset = pydicom.dcmread(source)
        stored = dataset.pixel_array
        frames = change(stored.reshape(count, *stored.shape[-2:]))
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
        dataset.set_pixel_data(
            frames.reshape(stored.shape), dataset.PhotometricInterpretation, dataset.BitsStored
        )
        dataset.ImageType = [
            "DERIVED",
            *np.ravel(dataset.get("ImageType") or [""] * 2)[1:].tolist(),
        ]
        pydicom.dcmwrite(encoded := io.BytesIO(), dataset, enforce_file_format=True)
    target.write_bytes(encoded.getbuffer())
    return count
