"""Score `detect` on cone-beam scans, and print a Markdown table.

python scripts/cone_scans.py [--seed N] [--data DIR] [--save DIR]

The simulated scans are given only their angles and distances. With --data, laid out as
docs/development.md describes, the measured printed cylinder is inspected too.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import sinospect
from sinospect.baselines.fdk_threshold import FdkThreshold
from sinospect.defects import Defect
from sinospect.evaluation.matching import distance, match
from sinospect.scans.source import Source
from sinospect.simulation.physics import Physics
from sinospect.simulation.solid_castings import SolidCastings
from sinospect.tomography.cone import ConeBeam

PHOTONS, SIZE = 30_000, 256
INSTRUMENT = Physics(photons=PHOTONS, blur_px=0.5, hardening=0.08)
BALLS = {"kinds": ["tiny"], "radius_px": (1.5, 7), "instrument": INSTRUMENT}
ROD = SolidCastings(hosts=["rod"], defects=(40, 40), **BALLS)
BLOCK = SolidCastings(hosts=["pinned"], defects=(12, 12), **BALLS)
SCENES = {
    "rod_full": ("40 balls in a rod; a full turn at 9°", ROD, 360, 9),
    "rod_short": ("40 balls in a rod; 210° at 12°", ROD, 210, 12),
    "block": ("A block with bores, a steel pin and 12 pores", BLOCK, 360, 9),
}
BEADS = [(7.3, 72), (9.6, 125)]
"""Each bead's distance from the axis in mm, and its z, from a fit to its track."""


def body(kind, centre, radius):
    return Defect(
        kind=kind,
        **dict(zip(("x_px", "y_px", "z_px"), centre, strict=True)),
        **dict.fromkeys(("radius_px", "length_px", "width_px"), radius),
    )


def simulate(name, seed):
    """Return the counts, the arguments for `detect`, the true defects and the true geometry."""
    _, castings, arc, half_angle = SCENES[name]
    source = SIZE / 2 / np.tan(np.deg2rad(half_angle))
    centred = ConeBeam.evenly(360, SIZE, SIZE, source, arc)
    geometry = replace(centred, center=centred.center + 6, roll_rad=np.deg2rad(0.8))
    scan = castings(np.random.default_rng([seed, list(SCENES).index(name)]), geometry)
    counts = np.rint(PHOTONS * np.exp(-scan.projections)).astype(np.uint16)
    options = {
        "angles": np.rad2deg(geometry.angles_rad),
        "pixel_size_mm": 0.2,
        "source_axis_mm": 0.1 * source,
        "source_detector_mm": 0.2 * source,
    }
    truth = [body(flaw.kind, flaw.solid.centroid, flaw.radius_px) for flaw in scan.flaws]
    return counts, options, truth, geometry


def segmented(result):
    """The baseline: `segment` on the same reconstruction. It seeks voids alone."""
    corner, voids = result.prepared.grid, sinospect.segment(result.slices).measures.columns
    places = zip(voids["column"], voids["row"], voids["z_px"], voids["radius_px"], strict=True)
    return [body("void", (corner.left + i, corner.top - j, z), size) for i, j, z, size in places]


def simulated_row(name, seed, folder):
    counts, options, truth, geometry = simulate(name, seed)
    if folder:
        rows = [(d.x_px, d.y_px, d.z_px, d.radius_px, d.kind == "void") for d in truth]
        np.savez(folder / f"{name}.npz", counts=counts, truth=rows, **options)
    result = sinospect.detect(counts, **options)
    pairs = [(truth[i], result.defects[j]) for i, j in match(truth, result.defects)]
    position = np.mean([distance(*pair) for pair in pairs])
    radius = np.mean([abs(found.radius_px / true.radius_px - 1) for true, found in pairs])
    voids = segmented(result)
    center, roll = result.settings["center"], result.settings["roll_deg"]
    return (
        f"| {SCENES[name][0]} | {len(pairs)} of {len(truth)} | {len(result.defects) - len(pairs)} "
        f"| {position:.2f} px | {radius:.1%} | {abs(center - geometry.center):.3f} px "
        f"| {abs(roll - np.rad2deg(geometry.roll_rad)):.3f}° "
        f"| {len(match(truth, voids))}, and {len(voids) - len(match(truth, voids))} false |"
    )


def inspect_cylinder(folder):
    distances = {"pixel_size": 0.3703, "source_axis": 308.7, "source_detector": 457.7}
    recording = Source(angles="0:-360", horizontal_axis=True, **distances).open(folder)
    return sinospect.detect(recording.data, **recording.options)


def printed_cylinder(folder):
    """The threshold has nothing to be tuned on, so it is tried as it comes, and set for beads."""
    result = inspect_cylinder(folder)
    scan, px_mm = result.prepared, result.settings["px_mm"]
    rays = scan.integrals(), scan.geometry
    yield (
        "| Printed cylinder | Beads | Other inclusions | Voids | On the axis |\n" + "|---" * 5 + "|"
    )
    for name, found in {
        "`detect`": result.defects,
        "`fdk_threshold`": FdkThreshold()(*rays).defects,
        "The same, for inclusions of 4 times the grey": FdkThreshold(thresholds=(1e6, 4))(
            *rays
        ).defects,
    }.items():
        places = np.array([(np.hypot(each.x_px, each.y_px), each.z_px) for each in found])
        dense = np.array([each.kind == "inclusion" for each in found])
        beads = sum((np.hypot(*(places[dense] - (mm / px_mm, z)).T) < 5).any() for mm, z in BEADS)
        # A ring, or a spot on the axis, has its centroid on the axis.
        cells = name, f"{beads} of 2", dense.sum() - beads, (~dense).sum(), (places[:, 0] < 3).sum()
        yield f"| {' | '.join(map(str, cells))} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--save", type=Path, help="a folder for the scans and their truth")
    arguments = parser.parse_args()
    print(
        "| Scan | Found | False | Position | Radius | Centre | Roll | `segment` |\n"
        + "|---" * 8
        + "|"
    )
    for name in SCENES:
        print(simulated_row(name, arguments.seed, arguments.save), flush=True)
    if arguments.data:
        print("", *printed_cylinder(arguments.data / "cone" / "printed_cylinder"), sep="\n")


if __name__ == "__main__":
    main()
