"""`experiment=mist`: MIST beside its baselines, and the paper's two sweeps."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage
from tqdm import tqdm

from sinospect.arrays import Floats, Mask
from sinospect.baselines import box_segmenters
from sinospect.classical.grabcut.box import Box
from sinospect.classical.grabcut.grabcut import grabcut
from sinospect.classical.grey import as_image, to_bytes, to_grey
from sinospect.errors import InputError, naming
from sinospect.evaluation.outcome import overlap
from sinospect.io.folders import files_in
from sinospect.io.pictures import open_image, read_mask
from sinospect.ranges import check_fields
from sinospect.report.contours import gallery, sweep_plot
from sinospect.report.study import StudyResult
from sinospect.simulation.abdomens import organ_slice

SMALLEST_OBJECT_PX = 200
GROWTH = (0.05, 0.3)


@dataclass(frozen=True, eq=False)
class Case:
    group: str
    image: Floats
    truth: Mask
    box: Box


Method = Callable[[Case], Mask]


def hausdorff(a: Mask, b: Mask) -> float:
    """Return the greatest distance in px from a pixel of one mask to the other mask."""
    if not (a.any() and b.any()):
        return float("nan")
    window = Box.around(a | b).window
    a, b = a[window], b[window]
    return float(max(ndimage.distance_transform_edt(~x)[y].max() for x, y in ((a, b), (b, a))))


def _cut(case: Case, **settings: Any) -> Mask:
    try:
        return grabcut(case.image, box=case.box, **settings).mask
    except InputError:  # an empty marker finds nothing
        return np.zeros_like(case.truth)


def _within_box(segment: Callable[[Floats], Mask], case: Case) -> Mask:
    mask = np.zeros_like(case.truth)
    mask[case.box.window] = segment(to_bytes(to_grey(case.image))[case.box.window])
    return mask


METHODS: dict[str, Method] = {
    "default": _cut,
    "MIST as published": partial(_cut, method="mist"),
    "plain GrabCut": partial(_cut, method="plain"),
    "k-means": partial(_within_box, box_segmenters.k_means),
    "mean shift": partial(_within_box, box_segmenters.mean_shift),
    "DRLSE": partial(_within_box, box_segmenters.drlse),
    # As wide as the object is on average.
    "blind ellipse": partial(
        _within_box, partial(box_segmenters.ellipse, scale=1 / (1 + sum(GROWTH)))
    ),
}


@dataclass(frozen=True, kw_only=True)
class MistStudy:
    """`root` holds, at any depth, folders `images` and `masks` whose files share their stems."""

    root: str | None = None
    names: tuple[str, ...] = ("*",)
    simulated: int = 12
    size: int = 512
    thin: bool = False
    swept: int = 6
    radii: tuple[int, ...] = (10, 20, 30, 45, 60)
    iterations: tuple[int, ...] = (1, 2, 3, 5, 8)

    def __post_init__(self) -> None:
        counts = dict.fromkeys(("simulated", "swept", "radii", "iterations"), (1, 10_000))
        check_fields(self, (), size=(64, 2048), **counts)

    def __call__(self, seed: int) -> StudyResult:
        cases = list(self.cases(np.random.default_rng(seed)))
        if not cases:
            raise InputError(
                f"{self.root}: no image named {' or '.join(self.names)} has an object of "
                f"{SMALLEST_OBJECT_PX} px; give data.root a folder that holds images/ and masks/"
            )
        picks = np.unique(np.linspace(0, len(cases) - 1, self.swept).astype(int))
        some, scores, masks = [cases[k] for k in picks], {}, {}
        for name, method in tqdm(METHODS.items(), delay=1, leave=False, disable=None):
            scores[name], found = _score(method, cases)
            masks[name] = [found[k] for k in picks[:6]]
        sweeps = {
            key: [_swept({key: value}, some) for value in values]
            for key, values in (("radius", self.radii), ("iterations", self.iterations))
        }
        return StudyResult(
            metrics={"objects": len(cases), "methods": scores, "sweeps": sweeps},
            tables={
                f"Means over {len(cases)} objects": [{"method": n, **s} for n, s in scores.items()],
                **{f"MIST by {key}, on {len(some)} objects": rows for key, rows in sweeps.items()},
            },
            plots={
                "The truth (green) and each result (red)": gallery(
                    [(case.image, case.truth, case.box) for case in some[:6]], masks
                ),
                "The paper's sweeps": sweep_plot(sweeps),
            },
            notes=["An empty result counts as a Dice of 0, and has no Hausdorff distance."],
        )

    def cases(self, rng: np.random.Generator) -> Iterator[Case]:
        """Yield each connected object of each mask."""
        for group, image, mask in self._files() if self.root else self._simulated(rng):
            labels, count = ndimage.label(mask)
            for truth in (labels == k + 1 for k in range(count)):
                if truth.sum() >= SMALLEST_OBJECT_PX:
                    box = Box.around(truth).grown(rng.uniform(*GROWTH, 4), truth.shape)
                    yield Case(group, image, truth, box)

    def _simulated(self, rng: np.random.Generator) -> Iterator[tuple[str, Floats, Mask]]:
        return (("", *organ_slice(rng, self.size, self.thin)) for _ in range(self.simulated))

    def _files(self) -> Iterator[tuple[str, Floats, Mask]]:
        root = Path(str(self.root))
        for folder in sorted(path.parent for path in root.rglob("images") if path.is_dir()):
            masks = {path.stem: path for path in folder.glob("masks/*")}
            paths = files_in(folder / "images")
            for path in (each for each in paths if any(map(each.match, self.names))):
                with naming(path):
                    if path.stem not in masks:
                        raise InputError("it has no mask; put one of the same stem in masks/")
                    image = as_image(open_image(path))
                with naming(masks[path.stem]):
                    mask = read_mask(masks[path.stem])
                    if mask.shape != image.shape[:2]:
                        raise InputError("it differs from its image in size; save it again")
                yield "/".join(folder.relative_to(root).parts), image, mask


def _swept(setting: dict[str, Any], cases: Sequence[Case]) -> dict[str, float]:
    return setting | _score(partial(_cut, method="mist", **setting), cases)[0]


def _score(method: Method, cases: Sequence[Case]) -> tuple[dict[str, float], list[Mask]]:
    start = time.perf_counter()
    masks = [method(case) for case in cases]
    seconds = (time.perf_counter() - start) / len(cases)
    dices = np.array(
        [overlap(mask, case.truth)["f1"] for mask, case in zip(masks, cases, strict=True)]
    )
    distances = [hausdorff(m, case.truth) for m, case in zip(masks, cases, strict=True) if m.any()]
    groups = np.array([case.group for case in cases])
    return {
        "dice": float(dices.mean()),
        **{f"dice_{name}": dices[groups == name].mean() for name in np.unique(groups) if name},
        "worst_dice": float(dices.min()),
        "hausdorff_px": float(np.mean(distances or np.nan)),
        "empty": len(cases) - len(distances),
        "seconds": seconds,
    }, masks
