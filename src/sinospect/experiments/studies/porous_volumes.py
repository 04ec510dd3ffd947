"""`experiment=porosity`: every method on volumes of known porosity."""

import itertools
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from sinospect.classical.global_thresholds import valley
from sinospect.classical.porosity.porosity import METHODS, porosity
from sinospect.errors import InputError
from sinospect.ranges import check_fields
from sinospect.report.charts import panels, to_png
from sinospect.report.study import StudyResult
from sinospect.simulation.porous import STRUCTURES, PorousVolume
from sinospect.volumes.histogram import histogram_of
from sinospect.volumes.volume import Volume

Row = dict[str, Any]


def is_ordinary(row: Row) -> bool:
    return bool(row["noise"] <= 0.15 and row["scale_px"] >= 4 * row["blur_px"])


GROUPS = {
    "all": lambda row: True,
    "ordinary": is_ordinary,
    "with_valley": lambda row: row["valley"],
    "no_valley": lambda row: not row["valley"],
    "in_air": lambda row: row["cylinder"],
}


@dataclass(frozen=True, kw_only=True)
class PorosityStudy:
    """Each structure at each porosity, `repeats` times, with the rest drawn from its range.

    `in_air` is the share of the samples that are cylinders in air; the others fill the cube.
    """

    methods: tuple[str, ...]
    structures: tuple[str, ...]
    porosities: tuple[float, ...]
    repeats: int
    size: int
    scale_px: tuple[float, float]
    blur_px: tuple[float, float]
    noise: tuple[float, float]
    in_air: float

    def __post_init__(self) -> None:
        check_fields(
            self,
            ordered=("scale_px", "blur_px", "noise"),
            repeats=(1, 10_000),
            size=(24, 512),
            scale_px=(0.5, 512.0),
            blur_px=(0.0, 64.0),
            noise=(0.0, 100.0),
            in_air=(0.0, 1.0),
        )
        if not self.structures or not set(self.structures) <= set(STRUCTURES):
            raise InputError(f"study.structures must be among {', '.join(STRUCTURES)}")
        if not self.porosities or not all(0 < each < 1 for each in self.porosities):
            raise InputError("study.porosities must lie between 0 and 1")
        if not self.methods:
            raise InputError("study.methods is empty; name at least one")

    def __call__(self, seed: int) -> StudyResult:
        cases = list(itertools.product(self.structures, self.porosities, range(self.repeats)))
        rows = [
            self._trial(np.random.default_rng([seed, index]), structure, share)
            for index, (structure, share, _) in enumerate(tqdm(cases, delay=1, disable=None))
        ]
        groups = {name: list(filter(belongs, rows)) for name, belongs in GROUPS.items()}
        metrics = {
            name: {method: _summary(method, members) for method in self.methods}
            for name, members in groups.items()
            if members
        }
        return StudyResult(
            metrics=metrics | {"volumes": rows},
            tables={
                f"{name}: {len(groups[name])} volumes": [
                    {"method": method, **row} for method, row in by_method.items()
                ]
                for name, by_method in metrics.items()
            },
            plots={"The error in each volume": self._plot(rows)},
            notes=[
                "Errors and widths are in points of porosity, over the volumes that a method "
                "answered. Ordinary volumes have noise of at most 15% of the contrast, and "
                "features of at least four times the blur. All methods get the same envelope."
            ],
        )

    def _trial(self, rng: np.random.Generator, structure: str, share: float) -> Row:
        recipe = PorousVolume(
            structure=structure,
            porosity=share,
            scale_px=rng.uniform(*self.scale_px),
            blur_px=rng.uniform(*self.blur_px),
            noise=rng.uniform(*self.noise),
            cylinder=bool(rng.random() < self.in_air),
        )
        grey, truth = recipe(rng, self.size)
        found = {}
        for method in self.methods:
            try:
                result = porosity(grey, method)
            except InputError:  # no valley, or what seem to be several pieces
                if method not in METHODS:
                    raise
            else:
                found[method] = result.porosity, *result.interval
        inner = slice(self.size // 4, -self.size // 4) if recipe.cylinder else slice(None)
        has_valley = _has_valley(grey[:, inner, inner])
        return asdict(recipe) | {"porosity": truth, "valley": has_valley, "found": found}

    def _plot(self, rows: list[Row]) -> bytes:
        figure, axes = panels(2)
        for method in reversed(self.methods):
            truth, found, _, _ = _answers(method, rows)
            axes[0].plot(truth, found - truth, "o", markersize=3, label=method)
        axes[0].set(xlabel="true porosity (%)", ylabel="error (points)")
        axes[0].set_yscale("symlog", linthresh=1)
        axes[0].legend(frameon=False, fontsize=8)
        truth, found, low, high = _answers(self.methods[0], rows)
        places = np.argsort(np.argsort(truth))
        axes[1].errorbar(places, found - truth, [found - low, high - found], fmt=".", linewidth=0.7)
        axes[1].set(xlabel="volumes, by porosity", title=f"{self.methods[0]}: 99% intervals")
        return to_png(figure)


def _has_valley(grey: np.ndarray) -> bool:
    try:
        valley(histogram_of(Volume.of(grey)))
    except InputError:
        return False
    return True


def _answers(method: str, rows: list[Row]) -> np.ndarray:
    """Return the truths, the estimates, and the two ends of their intervals, in percent."""
    answered = [(row["porosity"], *row["found"][method]) for row in rows if method in row["found"]]
    return 100 * np.reshape(answered, (-1, 4)).T


def _summary(method: str, rows: list[Row]) -> Row:
    truth, found, low, high = _answers(method, rows)
    if not truth.size:
        return {"answered": 0}
    return {
        "answered": len(truth),
        "mean_error": float(np.abs(found - truth).mean()),
        "worst_error": float(np.abs(found - truth).max()),
        "covered": float(np.mean((low <= truth) & (truth <= high))),
        "median_width": float(np.median(high - low)),
        "greatest_width": float((high - low).max()),
    }
