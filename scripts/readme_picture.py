"""Draw the README's picture, from the measured data that docs/development.md describes."""

import argparse
from pathlib import Path

import numpy as np
from cone_scans import inspect_cylinder
from matplotlib.figure import Figure
from scipy import ndimage

import sinospect
from sinospect.datasets.production import Production
from sinospect.simulation.castings import Castings

COLOURS = {"void": "#ff9f1c", "inclusion": "#2ec4ff"}


def draw(axes, result, z, title):
    labels, image = result.defect_labels[z], ndimage.gaussian_filter(result.slices[z], 0.7)
    axes.imshow(image, cmap="gray", vmin=0, vmax=1.3 * np.quantile(image, 0.98))
    for kind, colour in COLOURS.items():
        numbers = [k for k, defect in enumerate(result.defects, 1) if defect.kind == kind]
        about = ndimage.binary_dilation(np.isin(labels, numbers), iterations=2)
        if about.any():
            axes.contour(about, [0.5], colors=colour, linewidths=0.9)
    axes.set_title(title)
    axes.axis("off")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    cylinder = inspect_cylinder(parser.parse_args().folder / "cone" / "printed_cylinder")
    figure, rng = Figure((13.5, 4.9), layout="constrained"), np.random.default_rng(3)
    axes = figure.subplots(1, 3)

    castings = Castings(kinds=["tiny", "crack", "faint"], hosts=["irregular"], instrument="plain")
    geometry = sinospect.ParallelBeam.evenly(512, 512)
    samples = [castings(rng, geometry) for _ in range(12)]
    richest = max(samples, key=lambda each: sum(d.length_px for d in each.truth.defects))
    found = sinospect.detect(richest.sinogram, np.rad2deg(geometry.angles_rad))
    draw(axes[0], found, 0, "A simulated casting")

    bead = max(cylinder.defects, key=lambda each: each.contrast)
    draw(axes[1], cylinder, round(bead.z_px), "A bead in a measured cone-beam scan")

    production = Production(views=6)
    good = production.good(rng)
    reference, parts = (
        production.reference(good),
        (production.copy(good.part, rng) for _ in range(8)),
    )
    results = [reference.inspect(part.integrals, part.angles) for part in parts]
    most = max(results, key=lambda each: len(each.defects))
    draw(axes[2], most, 0, "Pores from 6 views, on the reference part")
    figure.savefig(Path(__file__).parents[1] / "docs/images/defects.jpg", dpi=100)


if __name__ == "__main__":
    main()
