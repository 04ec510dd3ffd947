"""Plots for the reports of experiments."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sinospect.arrays import Floats, Mask
from sinospect.evaluation.pod import Pod, pod_curve
from sinospect.report.charts import panels, to_png

Curves = Mapping[str, Sequence[tuple[float, float]]]
"""Each logged quantity, as (step, value) pairs."""


def learning_curves(curves: Curves) -> bytes:
    figure, axes = panels(2)
    for each, quantity, title in zip(axes, ("loss", "iou"), ("Loss", "IoU"), strict=True):
        for split, name in (("train", "training"), ("val", "validation")):
            if points := curves.get(f"{split}_{quantity}"):
                each.plot(*zip(*points, strict=True), "o-", markersize=3, label=name)
        each.set(xlabel="step", title=title)
    axes[0].set_yscale("log")
    axes[0].legend(frameon=False)
    return to_png(figure)


def detection_curves(curve: Mapping[str, Any], pod: Pod, radii: Floats, hit: Mask) -> bytes:
    """Plot precision against recall, and the probability of detection against size."""
    figure, (left, right) = panels(2)
    left.plot(curve.get("recall", []), curve.get("precision", []), "o-", markersize=3)
    left.set(xlabel="recall", ylabel="precision", title="Defects, over all least scores")
    left.set(xlim=(0, 1.03), ylim=(0, 1.03))
    bins = [group for group in np.array_split(np.argsort(radii), 12) if group.size]
    right.plot([radii[g].mean() for g in bins], [hit[g].mean() for g in bins], "o", label="found")
    if np.isfinite(pod.a50):
        sizes = np.geomspace(radii.min(), radii.max(), 100)
        right.plot(sizes, pod_curve(pod, sizes), label="logistic fit")
    if np.isfinite(pod.a90_95):
        right.axvline(pod.a90_95, color="grey", linestyle="--", label="a90/95")
    right.set(xlabel="radius (px)", ylim=(0, 1.03), title="Probability of detection")
    right.legend(frameon=False)
    return to_png(figure)


def sweep_plot(
    rows: Sequence[Mapping[str, Any]], varied: Sequence[str], metrics: Sequence[str]
) -> bytes:
    """Plot each metric against the first varied setting, with a line for each of the others."""
    figure, axes = panels(max(1, len(metrics)), width=3.4)
    across = list(dict.fromkeys(row[varied[0]] for row in rows)) if varied else ["all seeds"]
    lines: dict[str, list[Mapping[str, Any]]] = {}
    for row in rows:
        lines.setdefault(", ".join(row[key] for key in varied[1:]), []).append(row)
    ordered = all(value[:1] in "0123456789[" for value in across)
    for each, metric in zip(axes, metrics, strict=False):
        for offset, (name, line) in enumerate(lines.items()):
            x = np.array([across.index(row[varied[0]]) if varied else 0 for row in line])
            each.errorbar(
                x + 0.05 * (offset - (len(lines) - 1) / 2),
                [row[metric] for row in line],
                np.nan_to_num([row[f"{metric}_sd"] for row in line]),
                fmt="o-" if ordered else "o",
                markersize=4,
                capsize=2,
                label=_literal(name),
            )
        if metric == "defect_recall" and varied and "ideal_recall" in rows[0]:
            ideal = {across.index(row[varied[0]]): row["ideal_recall"] for row in rows[::-1]}
            each.plot(
                *zip(*sorted(ideal.items()), strict=True),
                "--",
                color="grey",
                label="ideal observer",
            )
            each.legend(handles=each.lines[-1:], frameon=False, fontsize="small")
        each.set_xticks(range(len(across)), map(_literal, across), rotation=30, ha="right")
        each.set(title=metric.replace("_", " "), xlabel=varied[0] if varied else "")
        each.margins(x=0.1)
    if len(lines) > 1:
        figure.legend(
            *axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False
        )
    return to_png(figure)


def _literal(text: str) -> str:
    return text.replace("$", r"\$")
