"""DICOM files and series."""

import io
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pydicom

from sinospect.arrays import Floats, check_voxels
from sinospect.errors import InputError, naming
from sinospect.io.files import check_not_cut, reading
from sinospect.io.formats import dicom_codecs
from sinospect.volumes.volume import Spacing, Volume

# Scanners often bend the standard in tags that do not matter here.
warnings.filterwarnings("ignore", category=UserWarning, module="pydicom")
for _syntax in dicom_codecs.DECODERS:
    pydicom.pixels.get_decoder(_syntax).add_plugin("sinospect", (dicom_codecs.__name__, "decode"))


class _Frame(NamedTuple):
    path: Path
    header: pydicom.Dataset
    number: int

    def group(self, sequence: str) -> pydicom.Dataset:
        """Return an enhanced file's functional group for this frame, or else the header."""
        own = self.header.get("PerFrameFunctionalGroupsSequence") or []
        shared = self.header.get("SharedFunctionalGroupsSequence") or []
        for groups in (*own[self.number : self.number + 1], *shared):
            if items := groups.get(sequence):
                return items[0]
        return self.header

    @property
    def normal(self) -> Floats:
        cosines = self.group("PlaneOrientationSequence").get("ImageOrientationPatient")
        return np.cross(*np.array(cosines or (1, 0, 0, 0, 1, 0), dtype=float).reshape(2, 3))

    @property
    def position(self) -> float | None:
        """The distance along the normal in mm, if the file gives one for this very frame."""
        group = self.group("PlanePositionSequence")
        point = group.get("ImagePositionPatient")
        if not point or (group is self.header and _frames(self.header) > 1):
            return None
        return float(self.normal @ np.array(point, dtype=float))

    def read(self) -> np.ndarray:
        with reading(self.path, "DICOM"):
            source = pydicom.dcmread(self.path) if _is_deflated(self.header) else self.path
            stored = pydicom.pixels.pixel_array(source, index=self.number)
            rescale = self.group("PixelValueTransformationSequence")
            return pydicom.pixels.apply_modality_lut(stored, rescale)


def dicom_volume(files: Sequence[Path], whole: bool = False) -> Volume:
    """Open a series or the frames of one file in HU, sorted along the slices' normal.

    `whole` refuses slices that are not evenly spaced, since no one voxel size would be true.
    """

    def named(path: Path) -> AbstractContextManager[None]:
        return naming(path.name) if len(files) > 1 else nullcontext()

    frames = []
    for path in files:
        with named(path):
            header = _header(path)
        frames += [_Frame(path, header, number) for number in range(_frames(header))]
    _check_one_series(frames)
    positions = [frame.position for frame in frames]
    gaps = np.zeros(0)
    if None in positions:
        frames.sort(key=lambda frame: int(frame.header.get("InstanceNumber") or 0))
    else:
        frames = [frames[k] for k in np.argsort(np.array(positions), kind="stable")]
        gaps = np.diff(np.sort(np.array(positions)))
    if whole and len(gaps):
        _check_even(frames, gaps)

    def page(z: int) -> np.ndarray:
        with named(frames[z].path):
            return frames[z].read()

    first = frames[0].header
    return Volume(
        shape=(len(frames), first.Rows, first.Columns),
        dtype=np.dtype(np.float32),
        page=page,
        voxel_mm=_voxel_mm(frames[0].group("PixelMeasuresSequence"), gaps, whole),
        patient_id=str(first.get("PatientID") or "") or None,
    )


def _check_one_series(frames: Sequence[_Frame]) -> None:
    if len({frame.header.get("SeriesInstanceUID") for frame in frames}) > 1:
        raise InputError("it holds several DICOM series; put each in a folder of its own")
    first_path, first, _ = frames[0]
    for frame in frames:
        path, header, _ = frame
        if (header.Rows, header.Columns) != (first.Rows, first.Columns):
            raise InputError(
                f"{path.name} is {header.Rows} × {header.Columns}, and {first_path.name} is "
                f"{first.Rows} × {first.Columns}; give slices of equal size"
            )
        if not np.allclose(frame.normal, frames[0].normal, atol=0.01):
            raise InputError(
                f"{path.name} and {first_path.name} are not parallel; leave out any scout view"
            )


def _check_even(frames: Sequence[_Frame], gaps: Floats) -> None:
    if (repeats := gaps <= 0.01 * gaps.max()).any():
        k = int(np.argmax(repeats))
        raise InputError(
            f"its positions repeat, first in {frames[k].path.name} and {frames[k + 1].path.name}; "
            "keep one copy, phase or energy of each slice"
        )
    usual = np.median(gaps)
    # Positions are rounded, so it is their drift from even steps that counts.
    if np.abs(np.cumsum(gaps - gaps.mean())).max() > 0.2 * usual or gaps.max() > 1.5 * usual:
        if len(wide := np.flatnonzero(gaps > 1.5 * usual)) == 1:
            raise InputError(
                f"a slice is missing after {frames[wide[0]].path.name}; restore its file"
            )
        raise InputError(
            f"its slices are from {gaps.min():.3g} to {gaps.max():.3g} mm apart; restore any "
            "missing files, give each evenly spaced part alone, or resample it"
        )


def _voxel_mm(measures: pydicom.Dataset, gaps: Floats, even: bool) -> Spacing | None:
    if not measures.get("PixelSpacing"):
        return None
    y, x = map(float, measures.PixelSpacing)
    gap = float(gaps.mean() if even else np.median(gaps)) if len(gaps) else 0.0
    stated = measures.get("SpacingBetweenSlices") or measures.get("SliceThickness")
    return gap or abs(float(stated or x)), y, x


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


def window_of(path: Path) -> tuple[float, float] | None:
    header = _Frame(path, _header(path), 0).group("FrameVOILUTSequence")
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
