"""`experiment=reference`: designed parts against a reference, by views, dose and variation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from tqdm import tqdm

from sinospect.datasets.production import Production, ScannedPart
from sinospect.defects import Defect
from sinospect.errors import InputError
from sinospect.evaluation.matching import match
from sinospect.inspection.reference.good_part import Reference
from sinospect.ranges import check_fields
from sinospect.report.charts import panels, to_png
from sinospect.report.study import StudyResult, Table
from sinospect.simulation.sample import Split, generator

Inspector = Callable[[Reference, ScannedPart], Sequence[Defect]]


@dataclass(frozen=True, kw_only=True)
class ReferenceStudy:
    """Each of the `sweeps` changes one field of `production`, and leaves the others as they are.

    `methods` names those of the `choices` that are run, on `parts` copies of `designs` designs at
    each setting. One that has a method `train(lessons, rng)` first learns from `training_parts`.
    """

    production: Production
    sweeps: dict[str, list[Any]]
    methods: tuple[str, ...]
    choices: dict[str, Inspector]
    designs: int = 4
    parts: int = 20
    training_parts: int = 60

    def __post_init__(self) -> None:
        check_fields(self, designs=(1, 1000), parts=(1, 10**6), training_parts=(1, 10**6))
        if not self.methods or set(self.methods) - set(self.choices):
            raise InputError(f"methods={list(self.methods)} must be some of {list(self.choices)}")
        if set(self.sweeps) - {"views", "photons", "variation_px", "radius_px", "pores"}:
            raise InputError("sweeps are over views, photons, variation_px, radius_px or pores")
        _ = self._settings

    @property
    def _settings(self) -> list[tuple[str, Any, Production]]:
        """With no sweep, there is the production as it stands."""
        pairs = [(name, value) for name, values in self.sweeps.items() for value in values or ()]
        pairs = pairs or [("views", self.production.views)]
        return [(name, value, replace(self.production, **{name: value})) for name, value in pairs]

    def _designs(self, split: Split, seed: int) -> list[tuple[ScannedPart, Reference]]:
        goods = (self.production.good(generator(split, seed, k)) for k in range(self.designs))
        return [(good, self.production.reference(good)) for good in goods]

    def _lessons(self, seed: int) -> Iterator[tuple[Reference, ScannedPart]]:
        designs, settings = self._designs("train", seed), self._settings
        for k in range(self.training_parts):
            (good, reference), production = (
                designs[k % len(designs)],
                settings[k % len(settings)][2],
            )
            yield reference, production.copy(good.part, generator("train", seed, k, 0))

    def __call__(self, seed: int) -> StudyResult:
        methods = {name: self.choices[name] for name in self.methods}
        for inspect in methods.values():
            if hasattr(inspect, "train"):
                inspect.train(self._lessons(seed), generator("train", seed))
        designs, rows = self._designs("test", seed), []
        for name, value, production in tqdm(self._settings, leave=False, disable=None):
            counts: dict[str, list[tuple[int, int, int, bool]]] = {method: [] for method in methods}
            for k in range(self.parts):
                good, reference = designs[k % len(designs)]
                part = production.copy(good.part, generator("test", seed, k, 0))
                for method, inspect in methods.items():
                    counts[method].append(_counted(inspect, reference, part))
            rows += [
                {"sweep": name, "value": value, "method": m, **_scores(counts[m])} for m in methods
            ]
        right = _shares_right(rows)
        return StudyResult(
            metrics={
                f"correct_{m}": float(np.mean([r["correct"] for r in rows if r["method"] == m]))
                for m in methods
            }
            | {"rows": rows},
            tables={f"Parts entirely right, by {name}": table for name, table in right.items()}
            | {"Every measure": [row | {"value": str(row["value"])} for row in rows]},
            plots={"Parts entirely right": _plot(right)},
            notes=[
                f"{self.parts} parts of {self.designs} designs at each setting. A part is entirely "
                "right if its defects and the calls pair one to one. A refused scan is wrong."
            ],
        )


def _counted(
    inspect: Inspector, reference: Reference, part: ScannedPart
) -> tuple[int, int, int, bool]:
    """Return the numbers of defects, of calls and of pairs, and whether the part is right."""
    try:
        found = inspect(reference, part)
    except InputError:
        return len(part.truth), 0, 0, False
    pairs = len(match(part.truth, found))
    return len(part.truth), len(found), pairs, pairs == len(found) == len(part.truth)


def _scores(counts: Sequence[tuple[int, int, int, bool]]) -> dict[str, float]:
    true, calls, pairs, right = np.sum(counts, axis=0).tolist()
    return {
        "correct": right / len(counts),
        "recall": pairs / true if true else np.nan,
        "false_calls_per_part": (calls - pairs) / len(counts),
    }


def _shares_right(rows: Table) -> dict[str, Table]:
    tables: dict[str, dict[str, dict[str, Any]]] = {}
    for row in rows:
        name, value = row["sweep"], str(row["value"])
        tables.setdefault(name, {}).setdefault(value, {name: value})[row["method"]] = row["correct"]
    return {name: list(table.values()) for name, table in tables.items()}


def _plot(tables: dict[str, Table]) -> bytes:
    figure, axes = panels(len(tables), width=3.8)
    for each, (name, table) in zip(axes, tables.items(), strict=True):
        for method in list(table[0])[1:]:
            each.plot(
                [row[name] for row in table], [row[method] for row in table], "o-", label=method
            )
        each.set(xlabel=name, ylim=(-0.04, 1.04))
    axes[0].set_ylabel("share of the parts")
    axes[0].legend(frameon=False, fontsize="small")
    return to_png(figure)
