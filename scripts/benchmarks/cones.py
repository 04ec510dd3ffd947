"""Cone-beam scans and reference parts, beside RTK's FDK."""

import numpy as np
from benchmarks import peers
from benchmarks.timing import SEED, Feature, Job, saved

import sinospect
from sinospect.simulation.designed import DesignedPart
from sinospect.simulation.physics import Physics
from sinospect.simulation.solid_castings import SolidCastings

PHOTONS, SIZE, SOURCE_PX = 30_000, 256, 808
INSTRUMENT = Physics(photons=PHOTONS, blur_px=0.6, hardening=0.08)


def counts(integrals):
    return np.rint(PHOTONS * np.exp(-integrals)).astype(np.uint16)


def distances(source_px):
    """Return them as keywords, and as options. The detector is at twice the axis's distance."""
    keywords = {
        "source_axis_mm": source_px,
        "source_detector_mm": 2 * source_px,
        "pixel_size_mm": 2,
    }
    return keywords, [
        "--source-axis",
        source_px,
        "--source-detector",
        2 * source_px,
        "--pixel-size",
        2,
    ]


def cone(name):
    """The large job is 360 × 256². We find the centre and the roll, and the peer is given them."""

    def job(folder, times):
        scale = (times / 10) ** (1 / 3)
        views, size, source = (round(each * scale) for each in (360, SIZE, SOURCE_PX))
        rods = SolidCastings(
            kinds=["tiny"],
            hosts=["rod"],
            radius_px=(1.5, 7),
            defects=(4 * times,) * 2,
            instrument=INSTRUMENT,
        )
        geometry = sinospect.ConeBeam.evenly(views, size, size, source)
        scan = counts(rods(np.random.default_rng(SEED), geometry).projections)
        files, (keywords, options) = saved(folder, [scan]), distances(source)

        def function():
            result = getattr(sinospect, name)(scan, np.rad2deg(geometry.angles_rad), **keywords)
            return result.defects if name == "detect" else np.asarray(result.slices)

        return Job(
            input=f"{views} × {size}²",
            function=function,
            line=[name, *files, "--angles", "0:360", *options],
            peer=peers.rtk_fdk,
            files=files,
            given=[source],
        )

    return job


def reference(rows, views):
    """A batch of parts. The function has the reference ready, and the command prepares it."""

    def job(folder, times):
        rng, cone_beam = np.random.default_rng(SEED), rows > 1
        good = DesignedPart.draw(
            "block" if cone_beam else "plate", rng, rows, rows if cone_beam else 512
        )

        def scan(part, count):
            geometry = (
                sinospect.ConeBeam.evenly(count, rows, rows, SOURCE_PX)
                if cone_beam
                else sinospect.ParallelBeam.evenly(count, 512, 360)
            )
            return counts(part.scan(geometry, INSTRUMENT, rng))

        parts = [scan(good.placed(rng).with_pores(rng, 2, (3, 7)), views) for _ in range(2 * times)]
        full = scan(good, 720 if cone_beam else 1024)
        *files, whole = saved(folder, [*parts, full])
        keywords, options = distances(SOURCE_PX) if cone_beam else ({}, [])
        ready = sinospect.Reference(full, np.arange(len(full)) * 360 / len(full), **keywords)
        angles = np.arange(views) * 360 / views
        return Job(
            input=f"{len(parts)} parts, {views} views of {'256²' if cone_beam else '512 columns'}",
            function=lambda: [
                sinospect.detect(each, angles, reference=ready).defects for each in parts
            ],
            line=["detect", *files, "--reference", whole, "--angles", "0:360", *options],
        )

    return job


FEATURES = {
    "detect-cone": Feature(cone("detect"), "RTK FDK", floor=5),
    "reconstruct-cone": Feature(cone("reconstruct"), "RTK FDK", floor=10),
    "reference": Feature(reference(1, 12)),
    "reference-cone": Feature(reference(SIZE, 13)),
}
