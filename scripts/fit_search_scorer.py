"""Fit the search's scorer on simulated scans, and store it in the packaged model.

python scripts/fit_search_scorer.py takes about 40 minutes on two cores.
"""

import argparse
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from sinospect.parallel.threads import thread_map
from sinospect.simulation.castings import Castings
from sinospect.simulation.nuisances import roughened
from sinospect.simulation.perforated import PerforatedParts
from sinospect.simulation.physics import Physics
from sinospect.simulation.sample import generator, log_uniform, sometimes
from sinospect.simulation.solid_castings import SolidCastings
from sinospect.simulation.specimens import Specimens
from sinospect.tomography.cone import ConeBeam
from sinospect.tomography.geometry import ParallelBeam
from sinospect.training.scores import Labelled, fit_scorer, reconstructed

SMOOTH = ["plain", "round", "angular", "irregular"]
SLICES = [
    (5.0, Castings()),
    (1.5, Castings(kinds=["none"])),
    (1.5, Castings(hosts=["plain"])),
    (1.0, Castings(hosts=["plain"], instrument="plain")),
    (1.5, Castings(kinds=["faint"], contrast=(0.012, 0.06), radius_px=(5, 22), hosts=SMOOTH)),
    (1.0, Castings(kinds=["ordinary", "faint", "huge"], contrast=(0.08, 0.6))),
    (1.2, Castings(kinds=["ordinary"], radius_px=(12, 50), defects=(3, 14), hosts=SMOOTH)),
    (0.6, Castings(kinds=["dense"], radius_px=(4, 30), defects=(2, 6))),
    (5.0, Specimens()),
]
VOLUMES = [
    (5.0, SolidCastings()),
    (1.0, SolidCastings(kinds=["none"])),
    (0.7, SolidCastings(kinds=["faint"], contrast=(0.02, 0.3), radius_px=(3, 12))),
    (1.0, SolidCastings(kinds=["tiny"], radius_px=(1.2, 7), defects=(10, 30))),
    (1.0, SolidCastings(kinds=["crack", "surface_crack", "fusion", "ordinary"])),
]
TEXTURED = [
    (4.0, Castings(kinds=["none"])),
    (1.5, Castings(kinds=["none"], hosts=["mottle", "mottle", "grain", "wood"])),
    (2.0, Castings(kinds=["faint"], hosts=["mottle", "mottle", "grain"], instrument="plain")),
    (1.0, Castings(kinds=["faint", "crack", "shallow"], hosts=["mottle", "layers", "halves"])),
    (1.5, Castings(kinds=["faint"], contrast=(0.012, 0.03), hosts=SMOOTH, instrument="plain")),
]
SPARSE = [
    (3.0, Castings(kinds=["none"])),
    (4.0, Castings(kinds=["ordinary"], radius_px=(5, 30))),
    (1.5, Castings(kinds=["tiny"], radius_px=(1, 4), defects=(1, 2))),
    (1.0, Castings(kinds=["faint"], contrast=(0.015, 0.3), defects=(1, 1))),
    (1.0, Castings(kinds=["faint"], contrast=(0.03, 0.3), radius_px=(5, 28), defects=(3, 8))),
    (1.0, Castings(kinds=["shallow"], radius_px=(3, 20), defects=(1, 4))),
    (0.5, Castings(kinds=["crack", "surface_crack"], defects=(1, 1))),
]
"""Each family with its odds."""
SPECIMENS = {
    name: Specimens(odds=tuple(np.eye(6)[style]))
    for name, style in {"cracked": 0, "lobed": 4, "bonded": 5}.items()
}
SLICE_SETS = {
    "wide": 3000,
    "narrow": 3700,
    "dim": 4200,
    "perforated": 4560,
    "cracked": 4960,
    "sparse": 6400,
    "lobed": 6700,
    "textured": 8000,
    "bonded": 8550,
    "striped": 9300,
}
"""Where each set's indices stop."""
SMALL_VOLUMES = 360
LARGE = SolidCastings(
    kinds=["tiny", "ordinary", "faint", "crack", "shallow"],
    hosts=["rod", "rod", "bar", "block", "bored", "pinned", "pinned", "flange", "stepped", "lobed"],
)


def draw(rng, families):
    odds = np.array([each for each, _ in families])
    return families[rng.choice(len(odds), p=odds / odds.sum())][1]


def rough(integrals, rng):
    return roughened(integrals, rng) if rng.random() < 0.6 else integrals


def dim_scan(rng):
    physics = Physics(photons=log_uniform(rng, 25, 1500), blur_px=0.7, hardening=0.08)
    family = Castings(kinds=["ordinary", "ordinary", "none", "huge", "shallow"], instrument=physics)
    columns = int(rng.choice([320, 512]))
    return Labelled.of_sample(
        family(rng, ParallelBeam.evenly(int(columns * rng.uniform(0.4, 1)), columns))
    )


def sparse_scan(rng):
    """Among few defects or none, a peak of the noise is likelier than a pore of its height."""
    physics = Physics(
        photons=log_uniform(rng, 20, 50_000),
        blur_px=rng.uniform(0.5, 1),
        hardening=rng.uniform(0, 0.2),
        stripes=sometimes(rng, 0.3, 0.001, 0.01),
        bands=sometimes(rng, 0.2, 0.005, 0.04),
    )
    family = replace(draw(rng, SPARSE), hosts=[*SMOOTH, "plain", "plain"], instrument=physics)
    columns = int(rng.choice([384, 512]))
    geometry = ParallelBeam.evenly(int(columns * rng.uniform(0.5, 1)), columns)
    return Labelled.of_sample(family(rng, geometry))


def striped_scan(rng):
    """What the cleaning leaves of strong stripes looks like pores and cracks."""
    physics = Physics(
        photons=log_uniform(rng, 2e3, 3e5),
        blur_px=rng.uniform(0.5, 1),
        hardening=rng.uniform(0.05, 0.3),
        stripes=log_uniform(rng, 0.002, 0.012),
        bands=log_uniform(rng, 0.008, 0.05),
        uneven=rng.uniform(0, 0.03),
    )
    family = Castings(kinds=["none"], hosts=[*SMOOTH, "plain", "plain"], instrument=physics)
    return Labelled.of_sample(family(rng, ParallelBeam.evenly(int(rng.integers(256, 513)), 512)))


def perforated_scan(rng):
    """A hard beam leaves bright and dark patches between large holes."""
    columns = int(rng.choice([384, 512]))
    geometry = ParallelBeam.evenly(int(columns * rng.uniform(0.5, 0.8)), columns)
    sample = PerforatedParts(photons=(1e4, 1e6))(rng, geometry)
    integrals = rough(sample.sinogram, rng)
    integrals /= 1 + rng.uniform(0, 0.6) * np.maximum(integrals, 0) / integrals.max()
    return Labelled.of_sample(replace(sample, sinogram=integrals))


def slice_scan(index):
    rng = generator("train", 1, index)
    name = next(name for name, stop in SLICE_SETS.items() if index < stop)
    own = {
        "dim": dim_scan,
        "perforated": perforated_scan,
        "sparse": sparse_scan,
        "striped": striped_scan,
    }
    if name in own:
        return own[name](rng)
    family = SPECIMENS.get(name) or draw(rng, TEXTURED if name == "textured" else SLICES)
    columns = int(rng.choice([128, 160, 192, 224] if name == "narrow" else [256, 320, 384, 512]))
    views = int(columns * rng.choice([0.2, 0.35, 0.5, 0.75, 1, 1]))
    geometry = ParallelBeam.evenly(views, columns, start=rng.uniform(0, 180))
    if isinstance(family, Specimens):
        sinogram, numbers = family(rng, geometry)
        return Labelled(reconstructed(rough(sinogram, rng), geometry), numbers[None])
    sample = family(rng, geometry)
    return Labelled.of_sample(replace(sample, sinogram=rough(sample.sinogram, rng)))


def large_scan(rng):
    """A full-sized cone has artefacts, and a depth of search, that a small one lacks."""
    columns, degrees = int(rng.choice([176, 208, 240])), rng.uniform(6, 14)
    arc = 360 if rng.random() < 0.6 else 184 + 2 * degrees
    source_px = columns / 2 / np.tan(np.deg2rad(degrees))
    cone = ConeBeam.evenly(int(1.3 * columns), int(0.85 * columns), columns, source_px, arc)
    scan = LARGE(rng, cone)
    if rng.random() < 0.4:
        scan = replace(scan, projections=roughened(scan.projections, rng))
    return Labelled.of_solid(scan)


def volume_scan(index):
    rng = generator("train", 2, index)
    if index >= SMALL_VOLUMES:
        return large_scan(rng)
    family, columns = draw(rng, VOLUMES), int(rng.choice([96, 128, 160]))
    views, rows = int(columns * rng.uniform(0.6, 1.4)), int(rng.choice([32, 48, 64]))
    source_px = rows / 2 / np.tan(np.deg2rad(rng.uniform(3, 12))) + columns / 2
    arc = 360 if rng.random() < 0.7 else 185 + 2 * np.rad2deg(np.arctan(columns / 2 / source_px))
    cone = ConeBeam.evenly(int(1.4 * views), rows, columns, source_px, arc)
    scan = family(rng, cone if rng.random() < 0.5 else ParallelBeam.evenly(views, columns), rows)
    return Labelled.of_solid(replace(scan, projections=rough(scan.projections, rng)))


def volume_tables(scan, index):
    """Return the tables of a volume, and of two stacks of a few of its rows."""
    rng = generator("train", 3, index)
    starts, depths = rng.integers(8, len(scan.slices) - 16, 2), rng.choice([2, 3, 4, 6, 10], 2)
    stacks = [scan.rows(slice(a, a + n)) for a, n in zip(starts, depths, strict=True)]
    return [each.table() for each in (scan, *stacks)]


def stack_tables(scan, index):
    """Return the tables of a slice, and now and then of a stack of noisier copies of it."""
    rng = generator("train", 4, index)
    if rng.random() > 0.15:
        return [scan.table()]
    depth, level = rng.integers(2, 6), np.quantile(scan.slices, 0.95)
    noise = rng.standard_normal((depth, *scan.slices.shape[1:]), np.float32)
    slices = scan.slices + noise * np.float32(level * rng.uniform(0, 0.08))
    return [scan.table(), Labelled(slices, scan.numbers.repeat(depth, axis=0)).table()]


def plate_table(index):
    """Return the table of a slice drawn out to a thin plate, with air above and below it."""
    scan, rng = slice_scan(index), generator("train", 6, index)
    depth, air = rng.integers(3, 12), ((rng.integers(4, 9), rng.integers(4, 9)), (0, 0), (0, 0))
    slices = np.pad(scan.slices.repeat(depth, axis=0), air)
    numbers = np.pad(scan.numbers.repeat(depth, axis=0), air)
    noise = np.float32(np.quantile(scan.slices, 0.95) * rng.uniform(0.005, 0.08))
    slices += noise * rng.standard_normal(slices.shape, np.float32)
    return Labelled(slices, numbers).table()


def main():
    from sinospect.detection.model_file import PACKAGED, ModelFile
    from sinospect.detection.search import SCORER

    argparse.ArgumentParser(description=__doc__).parse_args()
    first, last, volumes = SLICE_SETS["cracked"], max(SLICE_SETS.values()), SMALL_VOLUMES + 32

    def tables(make, indices):
        return [
            table for some in tqdm(thread_map(make, indices), total=len(indices)) for table in some
        ]

    slices, later = (
        tables(lambda index: stack_tables(slice_scan(index), index), indices)
        for indices in (range(first), range(first, last))
    )
    solids = tables(lambda index: volume_tables(volume_scan(index), index), range(volumes))
    solids += tables(lambda index: [plate_table(SLICE_SETS["wide"] + index)], range(volumes // 2))
    # One fit on all sets is slightly more sensitive, but is unsure of a crack along the border of
    # two materials in the measured tooth. So the later sets only adjust the scorer.
    scorer = fit_scorer(slices + later + solids, fit_scorer(slices + solids), steps=3000)
    model = ModelFile.read()
    replace(model, scorers=model.scorers | {SCORER: scorer}).save(PACKAGED)


if __name__ == "__main__":
    main()
