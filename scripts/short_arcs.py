"""Score `detect` on scans with few views or short arcs, and print Markdown tables.

python scripts/short_arcs.py DIR, where DIR is laid out as docs/development.md describes.
"""

import argparse
import sys
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from measured_scans import SPECK_PX, acrylic_of, holes
from numpy.polynomial import Polynomial
from scipy.ndimage import gaussian_filter1d, map_coordinates

import sinospect
from sinospect.baselines.sirt import Sirt
from sinospect.defects import Defect
from sinospect.defects.shapes import Ellipse
from sinospect.evaluation.matching import distance, match
from sinospect.scans.opening import prepare_scan
from sinospect.scans.options import ScanOptions
from sinospect.scans.source import Source
from sinospect.simulation.castings import Castings
from sinospect.simulation.parts import PlainParts
from sinospect.simulation.perforated import crowded_holes
from sinospect.simulation.sample import generator
from sinospect.tomography.geometry import Grid, ParallelBeam
from sinospect.tomography.outlines import area, outlines_above_zero

SEED = 1207
SOLID_DISC = Ellipse(-1.24, -2.74, 235.07, 235.07)
"""The disc without holes, as its mask shows it."""
GEOMETRIES = {
    "32 views": ParallelBeam.evenly(32, 512),
    "60°": ParallelBeam.evenly(171, 512, arc=60),
}
KINDS = ("huge", "crack", "surface_crack", "tiny", "shallow", "faint", "none")
DEFECT_FREE = Castings(kinds=["none"])


def arc_of(recording, arc, rng):
    """Cut an arc from a Helsinki scan, whose views are half a degree apart."""
    start = rng.integers(2 * (360 - arc))
    views = slice(start, start + 2 * arc + 1)
    options = recording.options | {"angles": recording.options["angles"][views], "center": 279.5}
    return np.asarray(recording.data)[views], options


def measured(folder, arc, starts):
    rng = np.random.default_rng([SEED, arc])
    for path in sorted(folder.glob("*_full.mat")):
        recording = Source().open(path)
        truth = holes(acrylic_of(path))
        for _ in range(starts):
            yield *arc_of(recording, arc, rng), truth


def crowded(folder, arc, count):
    """Cut simulated holes in the measured solid disc, with its own beam hardening."""
    recording = Source().open(folder / "htc2022_solid_disc_full.mat")
    for index in range(count):
        rng = generator("test", SEED, index)
        cut = crowded_holes(rng, SOLID_DISC, 270)
        sinogram, options = arc_of(recording, arc, rng)
        solid, lost = (fan_chords(shapes, options) for shapes in ([SOLID_DISC], cut))
        curve = Polynomial.fit(solid.ravel(), sinogram.ravel(), 3)
        sinogram = sinogram - curve(solid) + curve(solid - lost)
        yield sinogram, options, [hole.measure("void") for hole in cut]


def fan_chords(shapes, options):
    """Return the path lengths of the fan's rays through shapes, blurred as the detector blurs."""
    source, angles = options["source_detector_mm"] / options["pixel_size_mm"], options["angles"]
    parallel = ParallelBeam.from_degrees(np.arange(angles[0] - 7, angles[-1] + 7, 0.25), 560)
    chords = np.zeros(parallel.shape, np.float32)
    for shape in shapes:
        shape.add_chords(chords, parallel)
    slant = np.arctan((np.arange(560) - 279.5) / source)
    views = 4 * (angles[:, None] - np.rad2deg(slant) - angles[0] + 7)
    places = np.broadcast_arrays(views, 279.5 + source * np.sin(slant))
    return gaussian_filter1d(map_coordinates(chords, places, order=1), 1.0, axis=1)


def simulated(family, geometry, count, first=0):
    for index in range(first, count):
        rng = generator("test", SEED, index)
        turned = replace(geometry, angles_rad=geometry.angles_rad + rng.uniform(0, np.pi))
        sample = family(rng, turned)
        options = {"angles": np.rad2deg(turned.angles_rad), "center": turned.center}
        yield sample.sinogram, options | {"values": "integrals"}, sample.truth.defects


def at_the_limit(geometry, count):
    """Plant voids of a defect-free casting's `detectable_diameter_px` in the same casting."""
    for index, (sinogram, options, _) in enumerate(simulated(DEFECT_FREE, geometry, count)):
        if diameter := sinospect.detect(sinogram, **options).detectable_diameter_px:
            family = Castings(kinds=["tiny"], radius_px=(diameter / 2,) * 2, defects=(6, 6))
            yield from simulated(family, geometry, index + 1, first=index)


def detected(sinogram, options):
    return sinospect.detect(sinogram, **options).defects


def sirt_slice(sinogram, options):
    """Clean a scan as `detect` does, and reconstruct it by SIRT."""
    options = dict(options)
    row = prepare_scan(sinogram, options.pop("angles"), ScanOptions(**options), checked=False)[0]
    return Sirt(iterations=300, views=64, binning=4)(row.parallel, row.parallel_geometry)


def holes_under(image, share, least_px, window_px):
    """Threshold a slice against its local median, within the disc, whose outline is given."""
    grid = Grid.centred(*image.shape)
    within = np.hypot(grid.x - SOLID_DISC.x, grid.y - SOLID_DISC.y) < 0.93 * SOLID_DISC.a
    grey = cv2.GaussianBlur(image, (0, 0), 2) * 128 / np.median(image[within])
    level = cv2.medianBlur(np.where(within, grey, 128).clip(0, 255).astype(np.uint8), window_px)
    outlines = outlines_above_zero(np.where(within, share * level - grey, -1), grid)
    large = (each for each in outlines if area(each) > np.pi * least_px**2)
    return [Defect.from_outline("void", each) for each in large]


def sirt_row(name, scans):
    """The baseline takes the settings that do best on the very scans that it is scored on."""
    slices = [(sirt_slice(sinogram, options), truth) for sinogram, options, truth in scans]

    def f1(settings):
        pairs = [(truth, holes_under(image, **settings)) for image, truth in slices]
        return sum(len(match(*each)) for each in pairs) / sum(len(a) + len(b) for a, b in pairs)

    trials = product(np.arange(0.6, 0.91, 0.05), (6, 11), (121, 251))
    names = "share", "least_px", "window_px"
    best = max((dict(zip(names, each, strict=True)) for each in trials), key=f1)
    scans = [(image, best, truth) for image, truth in slices]
    row(f"{name}, by SIRT and a threshold", scans, lambda image, best: holes_under(image, **best))


def row(name, scans, find=detected):
    """Print how `find` does on scans, each with its options and its true defects."""
    true = correct = 0
    errors, others, seconds = [], [], []
    for sinogram, options, truth in scans:
        start = time.process_time()
        try:
            found = find(sinogram, options)
        except sinospect.InputError as error:  # all of its defects count as missed
            found = ()
            print(f"{name}, scan {len(seconds)}: {error}", file=sys.stderr)
        seconds.append(time.process_time() - start)
        pairs = match(truth, found)
        errors += [distance(truth[i], found[j]) for i, j in pairs]
        others += [each for j, each in enumerate(found) if j not in dict(pairs).values()]
        true, correct = true + len(truth), correct + (len(pairs) == len(truth) == len(found))
    shares = [f"{len(errors) / n:.1%}" if true and n else "–" for n in (true, len(errors + others))]
    cells = [
        *(name, len(seconds), true, *shares),
        f"{len(others)} ({sum(each.radius_px < SPECK_PX for each in others)})",
        f"{correct / len(seconds):.1%}",
        f"{np.mean(errors):.2f}" if errors else "–",
        f"{1000 * np.median(seconds):.0f}",
    ]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    folder = parser.parse_args().folder / "sinograms" / "htc2022"
    print(
        "| Test | Scans | Defects | Recall | Precision | Other calls (under 2.5 px) "
        "| Scans correct | Position (px) | CPU ms |\n|---|" + "--:|" * 8
    )
    for arc in (90, 60):
        for name, scans in {
            f"Helsinki discs, {arc}°": list(measured(folder, arc, starts=3)),
            f"Crowded holes, {arc}°": list(crowded(folder, arc, count=20)),
        }.items():
            row(name, scans)
            sirt_row(name, scans)
    for name, geometry in GEOMETRIES.items():
        row(f"Parts test, {name}", simulated(PlainParts(), geometry, 80))
        for kind in KINDS:
            family = Castings(kinds=[kind], hosts=["plain"], instrument="plain")
            row(f"`{kind}`, {name}", simulated(family, geometry, 6))
        row(f"`none` in any host, {name}", simulated(DEFECT_FREE, geometry, 20))
        row(f"Voids of the stated size, {name}", at_the_limit(geometry, 10))


if __name__ == "__main__":
    main()
