"""Patients' CT slices as backgrounds for the paper task."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

import cv2
import numpy as np

from sinospect.arrays import Floats, Mask, check_size
from sinospect.datasets.paper import Background
from sinospect.datasets.splits import LeftOut, commonest, share_out
from sinospect.errors import InputError, naming
from sinospect.io.files import is_dicom, reading
from sinospect.io.volumes import open_volume
from sinospect.ranges import SEEDS, check_fields
from sinospect.simulation.magic_cube import SIZE
from sinospect.simulation.paper_defects import in_view
from sinospect.simulation.sample import Split, generator
from sinospect.tomography.outlines import disc

_SUFFIXES = (".nii", ".nii.gz", ".npy", ".tif", ".tiff")
_LABEL_WORDS = ("segmentation", "label", "mask")
_LEAST_BODY_PX2 = 15_000
_SLICES_FOR_EACH_READ = 8
"""A compressed volume has to be read from its start, so each reading yields several slices."""


def find_patients(root: Path) -> tuple[dict[str, list[Path]], list[InputError]]:
    """Return the files of each patient, and the faults of those that do not open.

    A file that carries no id counts as a patient.
    """
    if not root.is_dir():
        raise InputError(f"{root}: no such folder; give data.root a folder of CT scans")
    cases = sorted(root.glob("case_*/imaging.nii*"))
    patients, faults = defaultdict(list), []
    for path in cases or filter(_may_be_scan, sorted(root.rglob("[!.]*"))):
        try:
            with naming(path):
                volume = open_volume(path)
                check_size(volume.shape[1:])
        except InputError as fault:
            faults.append(fault)
            continue
        # A folder of anonymous DICOM slices is still one series.
        alone = path.parent == root or (path.name.lower().endswith(_SUFFIXES) and not cases)
        place = (path if alone else path.parent).relative_to(root)
        patients[volume.patient_id or str(place)].append(path)
    return patients, faults


def _may_be_scan(path: Path) -> bool:
    name = path.name.lower()
    if not path.is_file() or name == "dicomdir" or any(word in name for word in _LABEL_WORDS):
        return False
    return name.endswith((*_SUFFIXES, ".dcm")) or is_dicom(path)


def attenuation(hounsfield: Floats) -> Floats:
    """Return (HU + 1000) / 2000 within 0..1, on 512² pixels and within their inscribed circle."""
    image = np.clip((np.nan_to_num(hounsfield.astype(np.float32), nan=-1000) + 1000) / 2000, 0, 1)
    spare = max(image.shape) - np.array(image.shape)
    image = np.pad(image, np.c_[spare // 2, spare - spare // 2])
    return cv2.resize(image, (SIZE, SIZE)) * in_view(np.ones((SIZE, SIZE), dtype=bool))


def body_of(image: Floats) -> Mask:
    """Return the largest thing denser than −500 HU, lungs and all, without the couch."""
    dense = cv2.morphologyEx((image > 0.25).view(np.uint8), cv2.MORPH_OPEN, disc(2))
    contours, _ = cv2.findContours(dense, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    body = np.zeros(image.shape, dtype=np.uint8)
    if contours:
        cv2.fillPoly(body, [max(contours, key=cv2.contourArea)], (1,))
    return body.view(bool)


@dataclass(frozen=True)
class Patients:
    """Splits the patients under `root` 70 : 10 : 20 into training, validation and test.

    Training slices are mirrored, zoomed and shifted at random; the others are left as they are.
    A patient whose slices turn out to be of no use gives way to the next of the same split.
    """

    root: str
    seed: int = 0
    _left_out: LeftOut = field(default_factory=LeftOut, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        check_fields(self, seed=SEEDS)

    @cached_property
    def splits(self) -> dict[Split, list[tuple[str, tuple[Path, ...]]]]:
        found, faults = find_patients(Path(self.root))
        while len(found) >= 3:
            splits = share_out([(name, tuple(files)) for name, files in found.items()], self.seed)
            # A split may have but one patient, so its first has to be of use.
            for name, files in (patients[0] for patients in splits.values()):
                slices, its_faults = _read_slices(files, (self.seed, 0))
                if not slices:
                    faults += its_faults
                    del found[name]
                    break
            else:
                self._left_out.tell(faults)
                return splits
        if faults:
            raise commonest(faults)
        raise InputError(
            f"{self.root}: it holds {len(found)} patients, and the three splits need one "
            "each; give a folder with more NIfTI volumes, DICOM series or slices in HU"
        )

    def _visit(self, split: Split, visit: int) -> tuple[str, list[Floats]]:
        patients, faults = self.splits[split], []
        for turn in range(visit, visit + len(patients)):
            name, files = patients[turn % len(patients)]
            slices, its_faults = _read_slices(files, (self.seed, visit))
            faults += its_faults
            if slices:
                self._left_out.tell(faults)
                return name, slices
        raise faults[0]

    def get(self, split: Split, index: int) -> Background:
        compressed = any(files[0].suffix == ".gz" for _, files in self.splits[split])
        visit, place = divmod(index, _SLICES_FOR_EACH_READ if compressed else 1)
        name, slices = self._visit(split, visit)
        image = slices[place % len(slices)]
        if split == "train":
            rng = generator(split, self.seed, index, 1)
            warp: Floats = cv2.getRotationMatrix2D((SIZE / 2, SIZE / 2), 0, rng.uniform(0.85, 1.1))
            warp[:, 2] += rng.uniform(-20, 20, 2)
            flipped = np.ascontiguousarray(image[:, :: rng.choice([-1, 1])])
            image = cv2.warpAffine(flipped, warp, (SIZE, SIZE)) * in_view(image >= 0)
        return Background(image, body_of(image), name)


@lru_cache(maxsize=3)
def _read_slices(
    files: tuple[Path, ...], seed: tuple[int, int]
) -> tuple[list[Floats], list[InputError]]:
    """Return some slices of one patient, each with room for defects, and the faults met."""
    rng, faults = np.random.default_rng(seed), list[InputError]()
    for path in (files[k] for k in rng.permutation(len(files))):
        try:
            with naming(path), reading(path, "a volume"):
                if slices := _slices_in(path, rng):
                    return slices, faults
        except InputError as fault:
            faults.append(fault)
    small = InputError(f"{files[0]}: its slices show too little of a body; give scans of trunks")
    return [], faults or [small]


def _slices_in(path: Path, rng: np.random.Generator) -> list[Floats]:
    volume, images = open_volume(path), []
    for z in np.sort(rng.permutation(volume.shape[0])[:_SLICES_FOR_EACH_READ]).tolist():
        hounsfield = np.asarray(volume[z : z + 1][0])
        if not (hounsfield < -200).any():
            raise InputError("no value is below -200, so it is not in HU; rescale it")
        images.append(attenuation(hounsfield))
    return [image for image in images if body_of(image).sum() >= _LEAST_BODY_PX2]
