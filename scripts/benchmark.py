"""Time every feature beside its peer in one run, and print Markdown tables.

It needs the `peers` extra and a quiet machine. A figure in bold misses its floor, or its peer.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from benchmarks import cones, experiments, images, sinograms, volumes
from benchmarks.timing import PEERS, command, once, python, seconds

from sinospect.report.study import markdown_table

FEATURES = {
    name: feature
    for module in (sinograms, cones, volumes, images, experiments)
    for name, feature in module.FEATURES.items()
}
STEPS = ("simulate", "train", "evaluate", "run")
MOST_GROWTH, MOST_FOR_HELP = 12, 0.5


@dataclass
class Times:
    """Seconds, or None where there is nothing to time."""

    input: str
    function: float | None = None
    peer: float | None = None
    command: float | None = None
    script: float | None = None


def measure(job, folder, small):
    """The small job comes first, and warms everything up."""
    times, extra = Times(job.input), [] if job.given is None else [job.given]
    if job.function:
        times.function = seconds(job.function, warm_up=small)
    if job.function and job.peer:
        arrays = [tifffile.imread(file) for file in job.files]
        times.peer = seconds(lambda: [job.peer(array, *extra) for array in arrays], warm_up=small)
    if job.line:
        output = ["-o", folder / "out"] if job.line[0] not in STEPS else None
        line = [*job.line, *(output or [f"output_dir={folder / 'out'}"]), "--overwrite"]
        times.command = seconds(partial(command, *line), warm_up=small)
    if job.line and job.peer:
        for given in extra:
            np.save(folder / job.peer.__name__, given)
        script = partial(python, PEERS, job.peer.__name__, folder, *job.files)
        times.script = seconds(script, warm_up=False)
    return times


def small_and_large(name):
    print(f"Timing {name}", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for factor in (1, 10):
            (folder := Path(scratch, str(factor))).mkdir()
            job = FEATURES[name].job(folder, factor)
            yield measure(job, folder, small=factor == 1)


def shown(value, form, least=0, most=np.inf):
    if value is None:
        return None
    return format(value, form) if least <= value <= most else f"**{value:{form}}**"


def ratio(over, under):
    return over and under and over / under


def beside_peers(results):
    for name, pair in results.items():
        for times in pair:
            yield {
                "Feature": name,
                "Input": times.input,
                "Peer": FEATURES[name].peer or None,
                "Function (ms)": shown(times.function and 1e3 * times.function, ".0f"),
                "× peer's function": shown(
                    ratio(times.peer, times.function), ".1f", FEATURES[name].floor
                ),
                "Command (s)": shown(times.command, ".2f"),
                "× peer's script": shown(ratio(times.script, times.command), ".1f", 1),
            }


def growth(results):
    for name, (small, large) in results.items():
        grown = ratio(large.function, small.function), ratio(large.command, small.command)
        yield {
            "Feature": name,
            "Function, time for 10× the input": shown(grown[0], ".1f", most=MOST_GROWTH),
            "Command, the same": shown(grown[1], ".1f", most=MOST_GROWTH),
        }


def first_detect():
    with tempfile.TemporaryDirectory() as scratch:
        line = [*FEATURES["detect"].job(Path(scratch), 1).line, "-o", Path(scratch, "out")]
        return once(partial(command, *line, NUMBA_CACHE_DIR=str(Path(scratch, "cache"))))


def other_floors(results):
    yield "`--help` (s)", shown(seconds(partial(command, "--help")), ".2f", most=MOST_FOR_HELP)
    if "detect" in results:
        yield "The first `detect` after an install, which compiles (s)", f"{first_detect():.0f}"
    if "detect-batch" in results:
        small, large = results["detect-batch"]
        further, peer = (large.command - small.command) / 108, large.peer / 120
        yield "Each further scan of a `detect` batch, file to table (ms)", f"{1e3 * further:.1f}"
        yield "× Algotom's FBP alone", shown(peer / further, ".1f", 5)
    if "detect-volume" in results and "reconstruct-segment" in results:
        ours, both = (
            results[name][1].function for name in ("detect-volume", "reconstruct-segment")
        )
        yield (
            "`detect` of 60 rows, × our `reconstruct` and then `segment`",
            shown(both / ours, ".1f", 1),
        )
    if "detect-cone" in results:
        large = results["detect-cone"][1]
        yield (
            "`detect` of 360 × 256², file to table, × RTK's FDK alone",
            shown(large.peer / large.command, ".1f", 5),
        )
        if "reference-cone" in results:
            few, many = results["reference-cone"]
            further = (many.command - few.command) / 18
            yield (
                "Each further part against a cone-beam reference, file to table (s)",
                f"{further:.2f}",
            )
            yield "× RTK's FDK of 360 × 256²", shown(large.peer / further, ".1f", 10)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(FEATURES)}")
    options = parser.parse_args()
    if unknown := set(options.names) - set(FEATURES):
        parser.error(f"there is no benchmark named {', '.join(unknown)}")
    results = {name: list(small_and_large(name)) for name in options.names or FEATURES}
    floors = [{"What": a, "Measured": b} for a, b in other_floors(results)]
    for table in (floors, beside_peers(results), growth(results)):
        print(markdown_table(list(table)))


if __name__ == "__main__":
    main()
