"""Fit the packaged model's scorers for incomplete scans, and for the three-stage pipeline.

python scripts/fit_judges.py MODEL FILE writes a copy of the packaged model with new ones, where
MODEL is from `sinospect run experiment=quick`. It takes ten minutes, and uses simulation alone.
"""

import argparse
from dataclasses import replace
from itertools import chain

import numpy as np

from sinospect.datasets.paper import MagicCubes, PaperDataset
from sinospect.detection.model import Model, packaged_model
from sinospect.detection.model_file import ModelFile
from sinospect.scans.opening import prepare_scan
from sinospect.scans.options import ScanOptions
from sinospect.simulation.castings import Castings
from sinospect.simulation.paper_defects import PaperDefects
from sinospect.simulation.parts import PlainParts, VariedParts
from sinospect.simulation.perforated import PerforatedParts
from sinospect.simulation.sample import generator, log_uniform
from sinospect.tomography.geometry import ParallelBeam
from sinospect.training.judges import fit_judges, incomplete_examples, pipeline_examples

SPARSE_KINDS = (
    "huge",
    "ordinary",
    "faint",
    "dense",
    "surface_crack",
    "crack",
    "fusion",
    "shallow",
    "tiny",
    "none",
    "none",
)
OF_ANY_WIDTH, WIDTHS = Castings(kinds=SPARSE_KINDS), (128, 200, 256, 384, 700)
FAMILIES = {
    Castings(): 0.1,
    OF_ANY_WIDTH: 0.35,
    Castings(kinds=SPARSE_KINDS, hosts=("plain",), instrument="plain"): 0.1,
    VariedParts(): 0.23,
    PlainParts(): 0.07,
    PerforatedParts(): 0.15,
}


def incomplete_geometry(rng, columns):
    """Draw few views, a short arc, or two arcs with wedges missing between them."""
    style, start = rng.random(), rng.uniform(0, 180)
    if style < 0.35:
        return ParallelBeam.evenly(
            round(log_uniform(rng, 12, min(columns / 6, 128))), columns, 180, start
        )
    arc = rng.uniform(45, 100) if rng.random() < 0.7 else rng.uniform(100, 160)
    angles = np.arange(0, arc, log_uniform(rng, 0.35, 2))
    if style > 0.88:
        angles[len(angles) // 2 :] += (180 - arc) * rng.uniform(0.2, 0.8)
    return ParallelBeam.from_degrees(start + angles, columns)


def incomplete_samples(count, seed=0):
    """Yield parts of every family in incomplete scans, cleaned as `detect` cleans them."""
    for index in range(count):
        rng = generator("train", seed, index)
        family = list(FAMILIES)[rng.choice(len(FAMILIES), p=list(FAMILIES.values()))]
        scales = family is OF_ANY_WIDTH and rng.random() < 0.4
        columns = int(rng.choice(WIDTHS)) if scales else 512
        sample = family(rng, incomplete_geometry(rng, columns), type(family).__name__)
        # The rotation centre is never known exactly.
        error = rng.normal(0, 0.5) if rng.random() < 0.25 else 0.0
        geometry = replace(sample.geometry, center=sample.geometry.center + error)
        options = ScanOptions(center=geometry.center, values="integrals")
        scan = prepare_scan(
            sample.sinogram, np.rad2deg(geometry.angles_rad), options, checked=False
        )
        clean = scan.integrals()[:, 0]
        yield replace(sample, sinogram=clean, truth=replace(sample.truth, geometry=geometry))


def for_incomplete_scans(count=900):
    for sample in incomplete_samples(count):
        for name, table in incomplete_examples([sample]):
            # That family's wide bores and cores are unlabelled, though they are defects here.
            unknown = (sample.background == "VariedParts") & (table["size"] > np.log(3000))
            yield name, {key: values[~unknown] for key, values in table.items()}


def pipeline_samples(count, seed):
    """Yield varied, plain and perforated parts, in complete scans, few views and short arcs."""
    for index in range(count):
        rng = generator("train", seed, index)
        family = rng.choice([VariedParts(), PlainParts(), PerforatedParts()], p=[0.62, 0.35, 0.03])
        geometry = ParallelBeam.evenly(256, 512)
        yield family(rng, geometry if rng.random() < 0.3 else incomplete_geometry(rng, 512))


def for_the_pipeline(paper_model):
    """The same scorers serve the packaged networks, and older models that have none."""
    task = PaperDataset(
        backgrounds=MagicCubes(),
        defects=PaperDefects(),
        training_defects=PaperDefects(),
        sizes={"val": 450},
    )
    return chain(
        pipeline_examples(packaged_model(), pipeline_samples(1400, seed=1)),
        pipeline_examples(Model.load(paper_model), task.samples("val")),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paper_model", metavar="MODEL")
    parser.add_argument("output", metavar="FILE")
    arguments, packaged = parser.parse_args(), ModelFile.read()
    fitted = fit_judges(chain(for_incomplete_scans(), for_the_pipeline(arguments.paper_model)))
    replace(packaged, scorers=packaged.scorers | fitted).save(arguments.output)


if __name__ == "__main__":
    main()
