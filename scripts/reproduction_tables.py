"""The tables and the plot of scripts/reproduce. A run's "metrics" has an entry for each seed."""

import numpy as np
from scipy import stats

from sinospect.report.charts import panels, to_png

OURS, LIKE_FOR_LIKE, AS_PUBLISHED = "ours", "like for like", "as published"
PUBLISHED = {  # Zhou et al., arXiv 2401.16104, on its own data; patients are KiTS23
    "cube": (0.9202, 0.9992, 0.9262, 0.9572, 0.925, 0.0055, 0.0197),
    "patient": (0.8172, 0.9943, 0.8200, 0.8888, 0.707, 0.0054, 0.0139),
}
TITLES = {
    "cube": "MagicCube",
    "patient": "Patients",
    "parts": "The parts test",
    "views32": "The parts test, 32 views",
    "arc60": "The parts test, a 60° arc",
}
FORMS = {
    "iou": ("IoU", ".3f"),
    "precision": ("precision", ".3f"),
    "recall": ("recall", ".3f"),
    "f1": ("F1", ".3f"),
    "correct": ("correct", ".1%"),
    "defect_recall": ("recall of defects", ".1%"),
    "defect_precision": ("precision of defects", ".1%"),
    "position_px": ("position (px)", ".3f"),
    "position_ratio": ("position / width", ".5f"),
    "radius_error": ("radius error", ".2%"),
    "area_error": ("area error", ".2%"),
}
MASKS = ("iou", "precision", "recall", "f1")
DEFECTS = ("correct", "position_px", "position_ratio", "radius_error", "area_error")
FOUND = ("correct", "defect_recall", "defect_precision", "position_px", "radius_error")
STAGES = {"own": "the paper's", "ours": "ours", "ours_outline": "ours, from the mask's edges only"}


def estimate(seeds, key):
    """Return the mean over seeds, and the half-width of its 95% interval.

    That joins, in quadrature, Student's interval over the seeds and the test set's bootstrap
    interval, which more seeds would not narrow.
    """
    values = [each[key] for each in seeds if each.get(key) is not None]
    if not values:
        return None, None
    bootstraps = [each["intervals"][key] for each in seeds if key in each.get("intervals", {})]
    of_test = np.mean(np.diff(bootstraps)) / 2 if bootstraps else 0
    if key == "correct" and "sinograms" in seeds[0]:  # with no failure, a bootstrap has no width
        count = seeds[0]["sinograms"]
        exact = stats.binomtest(round(count * np.mean(values)), count).proportion_ci()
        of_test = max(of_test, np.abs(np.subtract(exact, np.mean(values))).max())
    of_seeds = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values) if values[1:] else 0
    return np.mean(values), np.hypot(of_test, of_seeds)


def cells(seeds, keys, intervals=False):
    row = {}
    for key in keys:
        (title, form), (mean, half) = FORMS[key], estimate(seeds, key)
        shown = [mean, half] if intervals else [mean]
        row[title] = None if mean is None else " ± ".join(format(x, form) for x in shown)
    return row


def training_budget(run):
    schedule = run["metrics"][0]["trained_for"]["training"]
    rays = schedule["steps"] * schedule["batch_size"] * np.prod(schedule["strip"])
    return f"{round(rays / 512**2):,}"


def label(method):
    return f"the paper's method, {method}" if method in (LIKE_FOR_LIKE, AS_PUBLISHED) else method


def paper_tables(task, runs):
    """Yield the titles and the rows that answer the paper's two tables."""
    keys = (*MASKS, "correct", "position_ratio", "area_error")
    published = [dict(zip(keys, PUBLISHED[task], strict=True))]
    for title, keys in (("masks (Table I)", MASKS), ("defects (Table II)", DEFECTS)):
        rows = [{"method": "the paper's own figures", "seeds": None, **cells(published, keys)}]
        sizes = ["40,500"]
        for run in (runs[method] for method in (AS_PUBLISHED, LIKE_FOR_LIKE, OURS)):
            head = {"method": label(run["method"]), "seeds": len(run["metrics"])}
            rows.append(head | cells(run["metrics"], keys, True))
            sizes.append(training_budget(run))
        if keys is MASKS:
            rows = [row | {"training sinograms": n} for row, n in zip(rows, sizes, strict=True)]
        yield title, rows
    first = runs[LIKE_FOR_LIKE]["metrics"][0]
    stages = {
        "predicted": {"own": first, **first["from_predicted_evidence"]},
        "true": first["from_true_evidence"],
    }
    rows = [
        {"masks": source, "stages": STAGES[name], **cells([summary], FOUND)}
        for source, each in stages.items()
        for name, summary in each.items()
    ]
    yield "the later stages, from the same masks", rows


def tables(runs):
    result = {}
    for task, title in TITLES.items():
        here = {run["method"]: run for run in runs if run["task"] == task}
        if task in PUBLISHED and here:
            result |= {f"{title}: {name}": rows for name, rows in paper_tables(task, here)}
        if timed := [run for run in here.values() if "seconds" in run]:
            result[f"{title}: every detector"] = [
                {
                    "detector": label(run["method"]),
                    "sinograms": run["metrics"][0]["sinograms"],
                    **cells(run["metrics"], FOUND),
                    "ms": round(1e3 * run["seconds"]),
                }
                for run in timed
            ]
    return result


def accuracy_against_time(runs):
    tasks = [task for task in ("cube", "parts", "arc60") if any(r["task"] == task for r in runs)]
    figure, axes = panels(len(tasks), width=4.4)
    methods, handles = list(dict.fromkeys(run["method"] for run in runs)), {}
    for each, task in zip(axes, tasks, strict=True):
        for run in (run for run in runs if run["task"] == task):
            index = methods.index(run["method"])
            style = {"marker": "*osD^vPXh<>"[index], "markersize": 8 if index else 15}
            point = 1e3 * run["seconds"], 100 * estimate(run["metrics"], "correct")[0]
            (handles[label(run["method"])],) = each.plot(*point, f"C{index}", linestyle="", **style)
        each.set(xscale="log", xlim=(5, 5000), ylim=(-5, 105), title=TITLES[task])
        each.set(xlabel="ms for each sinogram", ylabel="sinograms correct (%)")
    figure.legend(handles.values(), handles, loc="outside right center", frameon=False)
    return to_png(figure)
