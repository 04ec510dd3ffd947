"""Measure the search's sensitivity, its false calls and what each stage earns, on test seeds."""

import argparse
from time import process_time

import numpy as np

import sinospect
from sinospect.defects.region import Findings
from sinospect.detection.model_file import ModelFile
from sinospect.detection.search import SCORER, STAGES, search
from sinospect.evaluation.matching import match
from sinospect.parallel.threads import thread_map
from sinospect.report.study import markdown_table
from sinospect.simulation.castings import Castings
from sinospect.simulation.physics import Physics
from sinospect.simulation.sample import generator, log_uniform
from sinospect.volumes.volume import Volume

GEOMETRY = sinospect.ParallelBeam.evenly(512, 512)
ANGLES = np.rad2deg(GEOMETRY.angles_rad)
PLAIN = {"hosts": ["plain"], "instrument": "plain"}
ROWS = {
    "4% to 10% contrast, radius 7 to 18 px": ["faint"],
    "Pores of radius 1 to 2 px": ["tiny"],
    "300 pores of 1.5 to 4 px": ["crowd"],
    "Pores of 4 px that fill a quarter of the part": ["packed"],
    "Pores of 2 to 6 px, 2.5 to 5 px under the surface": ["shallow"],
    "A void or an inclusion of 70 to 115 px": ["huge"],
    "Cracks 0.6 to 2 px wide, enclosed or from the surface": ["crack", "surface_crack"],
}


def counted(family, key, scans):
    """Return the pairs, the true defects and the calls of `detect`, with its default settings."""

    def one(index):
        sample = family(generator("test", key, index), GEOMETRY)
        true, found = sample.truth.defects, sinospect.detect(sample.sinogram, ANGLES).defects
        return len(match(true, found)), len(true), len(found)

    return np.array(list(thread_map(one, range(scans)))).T


def rates(pairs, true, calls):
    return {"Recall": f"{pairs / true:.1%}", "Precision": f"{pairs / max(calls, 1):.1%}"}


def kinds(scans):
    for key, (name, chosen) in enumerate(ROWS.items()):
        count = scans // 10 if chosen in (["crowd"], ["packed"]) else scans
        pairs, true, calls = counted(Castings(kinds=chosen, **PLAIN), key, count).sum(axis=1)
        yield {"Defects": name, "Count": int(true), **rates(pairs, true, calls)}


def sensitivity(scans):
    for contrast in (0.012, 0.016, 0.02, 0.024):
        discs = Castings(kinds=["faint"], radius_px=(12, 12), contrast=(contrast,) * 2, **PLAIN)
        yield {"Contrast at 12 px": f"{contrast:.1%}", **rates(*counted(discs, 10, scans).sum(1))}


def false_calls(scans):
    def harsh(rng, geometry):
        physics = Physics(
            photons=log_uniform(rng, 3e3, 3e5),
            blur_px=0.7,
            hardening=rng.uniform(0.1, 0.25),
            stripes=log_uniform(rng, 0.002, 0.01),
            bands=log_uniform(rng, 0.01, 0.04),
            uneven=0.02,
        )
        return Castings(kinds=["none"], hosts=["plain"], instrument=physics)(rng, geometry)

    calls = counted(harsh, 11, 4 * scans)[2]
    yield {"Defect-free scans": len(calls), "False calls": int(calls.sum())}


def stages(scans):
    """Leave out each stage in turn, on castings of every host and instrument."""
    scorer, totals = ModelFile.read().scorers[SCORER], np.zeros((1 + len(STAGES), 4))
    family = Castings(kinds=[kind for kind in Castings().kinds if kind not in ("crowd", "packed")])
    for index in range(3 * scans):
        sample = family(generator("test", 12, index), GEOMETRY)
        whole = sinospect.detect(
            sample.sinogram, ANGLES, center=GEOMETRY.center, values="integrals"
        )
        for total, left_out in zip(totals, (None, *STAGES), strict=True):
            start, kept = process_time(), [stage for stage in STAGES if stage != left_out]
            result = search(whole.slices[:], lambda found: scorer(found.features), stages=kept)
            seconds = process_time() - start
            findings = Findings(regions=tuple(result.regions), part=Volume.of(result.part))
            true, found = (
                sample.truth.defects,
                sinospect.Inspection.of(findings, whole.prepared).defects,
            )
            total += len(match(true, found)), len(true), len(found), seconds / (3 * scans)
    for total, left_out in zip(totals, (None, *STAGES), strict=True):
        name = f"without `{left_out}`" if left_out else "all"
        yield {"Stages": name, **rates(*total[:3]), "Search (ms)": round(1e3 * total[3])}


def main():
    tables = {each.__name__: each for each in (kinds, sensitivity, false_calls, stages)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(tables)}")
    parser.add_argument("--scans", type=int, default=50)
    options = parser.parse_args()
    for name in options.names or tables:
        print(markdown_table(list(tables[name](options.scans))), flush=True)


if __name__ == "__main__":
    main()
