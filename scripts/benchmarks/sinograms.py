"""Detection and reconstruction, beside Algotom's FBP."""

import numpy as np
from benchmarks import peers
from benchmarks.timing import SEED, Feature, Job, saved

import sinospect
from sinospect.simulation.castings import Castings
from sinospect.simulation.parts import PlainParts, VariedParts
from sinospect.simulation.solid_castings import SolidCastings


def parts(count, size=512):
    """Return line integrals of plain and of varied parts, in turn."""
    geometry = sinospect.ParallelBeam.evenly(size, size)
    families = VariedParts(defects=(1, 12)), PlainParts()
    return [
        families[k % 2](np.random.default_rng([SEED, k]), geometry).sinogram for k in range(count)
    ]


def scan_job(name, folder, scans, words):
    """The peer is given the centre and line integrals, and so are we."""
    views, center = len(scans[0]), (scans[0].shape[-1] - 1) / 2
    files, angles = saved(folder, scans), np.arange(views) * 180 / views

    def function():
        for scan in scans:
            result = getattr(sinospect, name)(scan, angles, center=center, values="integrals")
            np.asarray(result.defects if name == "detect" else result.slices)

    line = [name, *files, "--angles", "0:180", "--center", center, "--values", "integrals"]
    return Job(input=words, function=function, line=line, peer=peers.algotom_fbp, files=files)


def sinogram(name):
    def job(folder, times):
        size = round(512 * times**0.5)
        return scan_job(name, folder, parts(1, size), f"a sinogram, {size}²")

    return job


def rod(times):
    rows = 6 * times
    castings = SolidCastings(kinds=["ordinary"], hosts=["rod"], defects=(times, times))
    geometry = sinospect.ParallelBeam.evenly(512, 512)
    projections = castings(np.random.default_rng(SEED), geometry, max(rows, 24)).projections
    return projections[:, (projections.shape[1] - rows) // 2 :][:, :rows]


def reconstruct_and_segment(_folder, times):
    scan, angles = rod(times), np.arange(512) * 180 / 512

    def function():
        slices = sinospect.reconstruct(scan, angles, center=255.5, values="integrals").slices
        return sinospect.segment(slices).measures

    return Job(input=f"{scan.shape[1]} rows of 512²", function=function)


def volume(name):
    def job(folder, times):
        return scan_job(name, folder, [rod(times)], f"{6 * times} rows of 512²")

    return job


def crowded(folder, times):
    """Ten times the pores, in a slice of the same size."""
    pores = Castings(
        kinds=["tiny"], hosts=["plain"], instrument="plain", defects=(100 * times,) * 2
    )
    scan = pores(np.random.default_rng(SEED), sinospect.ParallelBeam.evenly(512, 512)).sinogram
    return scan_job("detect", folder, [scan], f"{100 * times:,} pores in 512²")


def short_arc(folder, times):
    size = round(512 * times**0.5)
    geometry = sinospect.ParallelBeam.evenly(size // 2, size, 90)
    scan = PlainParts(defects=(4, 4))(np.random.default_rng(SEED), geometry).sinogram
    angles, center = np.rad2deg(geometry.angles_rad), geometry.center
    return Job(
        input=f"90° of {size} columns",
        function=lambda: sinospect.detect(scan, angles, center=center).defects,
        line=["detect", *saved(folder, [scan]), "--angles", "0:90", "--center", center],
    )


def batch(folder, times):
    return scan_job("detect", folder, parts(12 * times), f"{12 * times} sinograms, 512²")


def fbp(folder, times):
    size = round(512 * times**0.5)
    scans, geometry = parts(1, size), sinospect.ParallelBeam.evenly(size, size)
    return Job(
        input=f"a sinogram, {size}²",
        function=lambda: sinospect.fbp(scans[0], geometry),
        peer=peers.algotom_fbp,
        files=saved(folder, scans),
    )


FEATURES = {
    "detect": Feature(sinogram("detect"), "Algotom FBP", floor=5),
    "detect-batch": Feature(batch, "Algotom FBP", floor=5),
    "detect-volume": Feature(volume("detect"), "Algotom FBP", floor=5),
    "detect-crowd": Feature(crowded, "Algotom FBP"),
    "detect-arc": Feature(short_arc),
    "fbp": Feature(fbp, "Algotom FBP", floor=2),
    "reconstruct": Feature(sinogram("reconstruct"), "Algotom FBP"),
    "reconstruct-volume": Feature(volume("reconstruct"), "Algotom FBP"),
    "reconstruct-segment": Feature(reconstruct_and_segment),
}
