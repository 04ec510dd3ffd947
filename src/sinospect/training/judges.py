"""Fitting the scorers of the three-stage pipeline, and of the detector for incomplete scans."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from sinospect.arrays import Floats
from sinospect.datasets.dataset import Dataset
from sinospect.defects import KINDS, Defect, Detections
from sinospect.detection.analysis.arcs import OutlineAnalysis
from sinospect.detection.analysis.patches import PatchAnalysis
from sinospect.detection.detector import SHORT_ARC_RAD, best_separation
from sinospect.detection.evidence import Evidence
from sinospect.detection.incomplete import is_incomplete
from sinospect.detection.incomplete.inspector import propose
from sinospect.detection.incomplete.inversion import estimate, shows_part
from sinospect.detection.proposals import Judge, Proposal, feature_table
from sinospect.detection.scoring import Scorer
from sinospect.detection.separation.paths import PathBackprojection
from sinospect.parallel.threads import thread_map
from sinospect.simulation.sample import Sample, generator
from sinospect.tomography.geometry import Grid
from sinospect.tomography.outlines import cover, paint

if TYPE_CHECKING:
    from sinospect.detection.model import Model

Example = tuple[str, dict[str, Floats]]
"""A judge's name, and the features of one scan's proposals with the labels "real" and "whole"."""

_MOST_DEFECTS_OF_A_SCAN = 30


def refit_judges(model: "Model", dataset: Dataset, count: int = 100) -> None:
    """Fit a model's scorers further, from its own or the packaged ones, on `count` training scans.

    That for incomplete scans is refitted only if the model has one, and the scans are such.
    """

    def examples(index: int) -> list[Example]:
        sample = dataset.training_sample(generator("train", index, 6), None)
        found = list(pipeline_examples(model, [sample]))
        if "incomplete" in model.scorers and is_incomplete(sample.geometry):
            found += incomplete_examples([sample])
        return found

    every = chain.from_iterable(thread_map(examples, range(count)))
    model.scorers |= fit_judges(every, model.scorers, steps=4 * count)


def pipeline_examples(model: "Model | None", samples: Iterable[Sample]) -> Iterator[Example]:
    """Label the proposals of a model's three stages. With no model, the evidence is the truth."""
    for sample in samples:
        scan, geometry = sample.sinogram, sample.geometry
        if model:
            evidence = model.segment(scan, geometry)
        else:
            evidence = Evidence(
                scan=scan,
                scan_geometry=geometry,
                geometry=geometry,
                mask=sample.mask,
                paths=sample.paths,
            )
        traces = (best_separation(model) if model else PathBackprojection())(evidence)
        short = geometry.arc_rad < SHORT_ARC_RAD
        if proposals := (OutlineAnalysis() if short else PatchAnalysis()).propose(traces, evidence):
            yield "outlines" if short else "patches", labelled(proposals, sample.truth)


def incomplete_examples(samples: Iterable[Sample]) -> Iterator[Example]:
    """Label the proposals of the detector for incomplete scans."""
    for sample in samples:
        if shows_part(sample.sinogram) and (
            proposals := propose(estimate(sample.sinogram, sample.geometry))[1]
        ):
            yield "incomplete", labelled(proposals, sample.truth)


def labelled(proposals: Sequence[Proposal], truth: Detections) -> dict[str, Floats]:
    """A proposal is whole if it has a defect's place and size, and real if it lies on defects."""
    size = 2 * int(truth.geometry.reach) + 2
    grid, maps = (
        Grid.centred(size, size),
        {kind: np.zeros((size, size), np.uint8) for kind in KINDS},
    )
    for trace in truth.traces:
        paint(maps[trace.kind], grid, trace.border(truth.geometry))
    true = np.reshape([_measures(each) for each in truth.defects], (-1, 5))
    real, whole = np.zeros((2, len(proposals)), np.float32)
    for index, each in enumerate(proposals):
        kind, x, y, radius, length = np.abs(true - _measures(each.defect)).T
        errors = (
            np.hypot(x, y) / np.maximum(2, true[:, 3] / 2),
            radius / (1.2 + 0.25 * true[:, 3]),
            length / (5 + 0.3 * true[:, 4]),
        )
        error = np.max(errors, axis=0)[kind == 0].min(initial=np.inf)
        window = grid.window(each.outline)
        under = maps[each.defect.kind][window]
        under = under[cover(grid.crop(*window), each.outline)] if under.size else under
        on_defects = under.sum() > 0.4 * under.size
        # Of several outlines of one defect, the truest is to rank first.
        real[index], whole[index] = error < 1 or on_defects, np.clip(1.2 - error, 0, 1)
    return feature_table(proposals) | {"real": real, "whole": whole}


def _measures(defect: Defect) -> tuple[float, ...]:
    return KINDS.index(defect.kind), defect.x_px, defect.y_px, defect.radius_px, defect.length_px


def fit_judges(
    examples: Iterable[Example], start: Mapping[str, Scorer] | None = None, steps: int | None = None
) -> dict[str, Scorer]:
    """Return the scorers of each judge that has examples, by the names that a model stores.

    With `start`, even an empty one, each carries on from those scorers or the packaged ones.
    """
    tables = defaultdict(list)
    for name, table in examples:
        tables[name].append(table)
    scorers: dict[str, Scorer] = {}
    for name, scans in tables.items():
        features = {key: np.concatenate([scan[key] for scan in scans]) for key in scans[0]}
        real, whole = features.pop("real"), features.pop("whole")
        shares = [min(1, _MOST_DEFECTS_OF_A_SCAN / (scan["real"].sum() + 1)) for scan in scans]
        weights = np.repeat(shares, [len(scan["real"]) for scan in scans])
        before = None if start is None else Judge.named(name, start)
        # A larger network needs many more examples, or it is sure of what it has never seen.
        widths, usual = ((48, 24), 4000) if len(real) > 30_000 else ((6,), 2000)
        fit = partial(Scorer.fit, features, widths=widths, steps=steps or usual)
        judge = Judge(
            fit(real, before.real if before else None, weights=weights),
            fit(whole, before.whole if before else None, weights=weights * (real + 0.05)),
        )
        scorers |= judge.as_scorers(name)
    return scorers
