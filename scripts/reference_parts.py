"""Score inspection against a reference on each of its tests, and print a Markdown table.

python scripts/reference_parts.py [--parts N] [--data DIR] [--seed N] [TEST ...]

DIR holds the measured scans, laid out as docs/development.md describes.
"""

import argparse
import time
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter1d

from sinospect.datasets.production import Production, ScannedPart
from sinospect.errors import InputError
from sinospect.evaluation.matching import distance, match
from sinospect.inspection.reference.good_part import Reference
from sinospect.report.study import markdown_table
from sinospect.scans.source import Source
from sinospect.simulation.designed import DesignedPart
from sinospect.simulation.sample import generator
from sinospect.simulation.solids import Solid, project_solids

CONE = Production(design="block", columns=256, cone_deg=9, reference_views=720, radius_px=(3, 7))


@cache
def design(production, seed, number):
    good = production.good(generator("test", seed, number))
    return good.part, production.reference(good)


def simulated(production, arguments, lacking=None):
    """Yield references and parts. `lacking` is the range of the features of which one is undone."""
    designs = 1 if production.cone_deg else 4
    plain = replace(production, views=12, variation_px=0, pores=(0, 3))
    for k in range(arguments.parts):
        good, reference = design(plain, arguments.seed, k % designs)
        rng = generator("test", arguments.seed, k, 0)
        if lacking:
            yield reference, production.scanned(good.without(rng.integers(*lacking)), rng)
        else:
            yield reference, production.copy(good, rng)


def helsinki(arguments):
    """Even views are the reference, and 12 odd ones, 30° apart, with 0 to 3 pores are the part."""
    paths = sorted((arguments.data / "sinograms/htc2022").glob("*_full.mat"))
    for number, path in enumerate(paths):
        recording = Source().open(path)
        options, sinogram = dict(recording.options), np.asarray(recording.data)
        angles = np.asarray(options.pop("angles"))
        reference = Reference(sinogram[:720:2], angles[:720:2], **options)
        material = reference.material
        for k in range(number, arguments.parts, len(paths)):
            rng, pores = generator("test", arguments.seed, k, 0), []
            free = material.slices[0] > material.level / 2
            for radius in rng.uniform(4, 7, rng.integers(4)):
                pixel = rng.choice(np.argwhere(distance_transform_edt(free) > radius + 2))
                x, y = material.grid.to_points(pixel[::-1])
                pores.append((Solid("cylinder", (x, y, 0), (radius, radius, 99)), -material.level))
                free &= np.hypot(material.grid.x - x, material.grid.y - y) > radius
            views = 1 + 2 * rng.integers(30) + 60 * np.arange(12)
            geometry = replace(reference.instrument.geometry, angles_rad=np.deg2rad(angles[views]))
            added = gaussian_filter1d(project_solids(pores, geometry, 1)[:, 0], 0.8, axis=1)
            part = DesignedPart(features=(), flaws=tuple(pores), rows=1, columns=geometry.columns)
            yield reference, ScannedPart(part, geometry, sinogram[views] + added)


TESTS = {
    **{f"plates_{n}": partial(simulated, Production(views=n)) for n in (512, 12, 6, 4)},
    "varied_12": partial(simulated, Production(variation_px=0.5)),
    "varied_512": partial(simulated, Production(variation_px=0.5, views=512)),
    "missing_bore": partial(simulated, Production(), lacking=(4, 10)),
    "missing_strut": partial(simulated, Production(design="lattice"), lacking=(27, 87)),
    "cone_13": partial(simulated, replace(CONE, views=13)),
    "cone_varied_13": partial(simulated, replace(CONE, views=13, variation_px=0.5)),
    "helsinki": helsinki,
}


def scored(name, cases):
    right, seconds, errors, radii, detectable, doubted = [], [], [], [], [], 0
    for reference, part in cases:
        start = time.process_time()
        try:
            result = reference.inspect(part.integrals, part.angles)
        except InputError:
            right.append(False)
            continue
        found, truth = result.defects, part.truth
        seconds.append(time.process_time() - start)
        pairs = [(truth[i], found[j]) for i, j in match(truth, found)]
        right.append(len(pairs) == len(truth) == len(found))
        errors += [distance(*pair) for pair in pairs]
        radii += [mine.radius_px / true.radius_px - 1 for true, mine in pairs]
        detectable.append(result.detectable_diameter_px or np.inf)
        doubted += bool(result.doubts)
    return {
        "test": name,
        "entirely right": f"{sum(right)} of {len(right)}",
        "doubted": doubted,
        "position (px)": f"{np.mean(errors):.2f}",
        "radius": f"{np.mean(radii):+.0%}",
        "detectable (px)": f"{np.median(detectable):.1f}",
        "CPU (s)": f"{np.median(seconds):.2f}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="*", metavar="TEST", help=f"some of {', '.join(TESTS)}")
    parser.add_argument("--parts", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    names = arguments.tests or [name for name in TESTS if arguments.data or name != "helsinki"]
    print(markdown_table([scored(name, TESTS[name](arguments)) for name in names]))
