"""Scoring any detector on labelled sinograms."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from time import perf_counter
from typing import Any

import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.defects import DEFAULT_MIN_SCORE, Detections, Detector, Trace
from sinospect.detection.detector import Separation, SinogramDetector
from sinospect.detection.evidence import Evidence
from sinospect.errors import InputError
from sinospect.evaluation.ideal import ideal_recall
from sinospect.evaluation.matching import distance
from sinospect.evaluation.outcome import Outcome, judge
from sinospect.evaluation.pod import fit_pod
from sinospect.evaluation.summary import (
    false_calls_per_clean_scan,
    precision_recall_curve,
    summarise,
)
from sinospect.simulation.sample import Sample

WORST_KEPT = 6


@dataclass(frozen=True, kw_only=True, eq=False)
class Case:
    index: int
    sample: Sample
    found: Detections
    outcome: Outcome


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evaluation:
    """`metrics` is what metrics.json holds. `radii` and `hit` have an entry for each defect."""

    metrics: dict[str, Any]
    worst: list[Case]
    radii: Floats
    hit: Mask

    def __repr__(self) -> str:
        metrics = self.metrics
        return f"Evaluation({metrics['sinograms']} sinograms, {metrics['correct']:.1%} correct)"


def evaluate(
    detector: Detector,
    samples: Iterable[Sample],
    clean: Iterable[Sample] = (),
    min_score: float = DEFAULT_MIN_SCORE,
    true_evidence: bool = False,
    others: Mapping[str, SinogramDetector] | None = None,
) -> Evaluation:
    """Run `detector` on one sinogram at a time. `clean` adds scans for counting false calls.

    The later stages of the `others` are scored on the detector's own evidence. With
    `true_evidence`, all later stages are also scored alone, on the true mask and path lengths.
    """
    outcomes, columns, ideal = [], 0, list[float]()
    stages: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
    worst: list[tuple[tuple[float, float], int, Case]] = []
    for index, sample in enumerate(samples):
        detections, outcome, evidence = _run(detector, sample, min_score)
        outcomes.append(outcome)
        columns = sample.geometry.columns
        ideal.extend(ideal_recall(sample))
        if evidence is not None and isinstance(detector, SinogramDetector):
            trials = [("predicted", name, other) for name, other in (others or {}).items()]
            if true_evidence:
                trials += [("true", *each) for each in {"own": detector, **(others or {})}.items()]
            separated: dict[tuple[str, Separation], list[Trace]] = {}
            for source, name, later in trials:
                given = evidence if source == "predicted" else _true_evidence(sample)
                if (key := (source, later.separate)) not in separated:
                    separated[key] = later.separate(given)
                found = later.analyse(separated[key], given)
                stages[source, name].append(judge(sample, found, min_score))
        errors = [distance(outcome.truth[i], outcome.found[j]) for i, j in outcome.pairs]
        case = Case(index=index, sample=sample, found=detections.above(min_score), outcome=outcome)
        entry = (outcome.mistakes, max(errors, default=0.0)), index, case
        worst = heapq.nlargest(WORST_KEPT, [*worst, entry])
    if not outcomes:
        raise InputError("there are no test sinograms; set sizes.test above 0")

    radii = np.array([defect.radius_px for outcome in outcomes for defect in outcome.truth])
    hit = np.array([k in dict(o.pairs) for o in outcomes for k in range(len(o.truth))], dtype=bool)
    all_scans = outcomes + [_run(detector, sample, min_score)[1] for sample in clean]
    metrics: dict[str, Any] = summarise(outcomes, columns) | {
        "ideal_recall": float(np.mean(ideal)) if ideal else np.nan,
        "clean_scans": sum(not outcome.truth for outcome in all_scans),
        "false_calls_per_clean_scan": false_calls_per_clean_scan(all_scans),
        "precision_recall": precision_recall_curve(outcomes),
        "pod": asdict(fit_pod(radii, hit)),
    }
    for (source, name), results in stages.items():
        metrics.setdefault(f"from_{source}_evidence", {})[name] = summarise(results, columns)
    return Evaluation(metrics=metrics, worst=[entry[2] for entry in worst], radii=radii, hit=hit)


def check_beam(detector: Detector, sample: Sample) -> None:
    """Refuse to give a cone beam's projections to what was made for sinograms."""
    staged = isinstance(detector, SinogramDetector)
    parts = (detector.separate, detector.analyse) if staged else (detector,)  # type: ignore[attr-defined]
    if sample.sinogram.ndim == 3 and not all(hasattr(part, "reads_projections") for part in parts):
        raise InputError(
            "this detector works on sinograms; for a cone beam choose separation=hull "
            "analysis=moments or detector=fdk_threshold, or set reads_projections in your own class"
        )


def _run(
    detector: Detector, sample: Sample, min_score: float
) -> tuple[Detections, Outcome, Evidence | None]:
    check_beam(detector, sample)
    start, evidence, mask = perf_counter(), None, None
    if isinstance(detector, SinogramDetector):
        evidence = detector.segment(sample.sinogram, sample.geometry)
        detections = detector.interpret(evidence)
        mask = evidence.mask if evidence.geometry == sample.geometry else None
    else:
        detections = detector(sample.sinogram, sample.geometry)
    return detections, judge(sample, detections, min_score, perf_counter() - start, mask), evidence


def _true_evidence(sample: Sample) -> Evidence:
    return Evidence(
        scan=sample.sinogram,
        scan_geometry=sample.geometry,
        geometry=sample.geometry,
        mask=sample.mask,
        paths=sample.paths,
    )
