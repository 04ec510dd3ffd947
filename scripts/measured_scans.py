"""Score `detect` on measured public scans, and print Markdown tables.

python scripts/measured_scans.py DIR, where DIR is laid out as docs/development.md describes.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.measure import label, regionprops

import sinospect
from sinospect.defects.shapes import Ellipse
from sinospect.evaluation.matching import distance, match
from sinospect.report.study import markdown_table
from sinospect.scans.source import Source
from sinospect.simulation.solids import Solid, project_solids

SPECK_PX = 2.5
"""The slices show bubbles and dense grains under this radius, which the masks of holes lack."""


def acrylic_of(scan):
    """Return the organisers' mask, whose pixel is one px."""
    return np.asarray(Image.open(str(scan).replace("full.mat", "mask.png")).convert("L")) > 0


def disc(x, y, radius, kind="void"):
    return Ellipse(x, y, radius, radius).measure(kind)


def holes(acrylic):
    return [
        disc(each.centroid[1] - 255.5, 255.5 - each.centroid[0], np.sqrt(each.area / np.pi))
        for each in regionprops(label(~acrylic, connectivity=1))
        if each.bbox[0] > 0  # the air starts at the top
    ]


def chords(discs, geometry):
    """Return each ray's length within some discs, which are upright cylinders."""
    solids = [Solid("cylinder", (d.x_px, d.y_px, 0), (d.radius_px, d.radius_px, 99)) for d in discs]
    return project_solids([(solid, 1) for solid in solids], geometry, 1)[:, 0]


def unmatched(truth, found):
    paired = dict(match(truth, found)).values()
    return [each for k, each in enumerate(found) if k not in paired]


def helsinki(folder, pores=0, seed=20_273):
    """Return the true defects, each pair's distance, and the calls that match neither.

    `pores` of 1.2 to 2.5 px are planted in each disc. Its own specks then count for nothing.
    """
    rng, true, errors, others = np.random.default_rng(seed), 0, [], []
    for path in sorted(folder.glob("*_full.mat")):
        recording, acrylic = Source().open(path), acrylic_of(path)
        truth, result = holes(acrylic), sinospect.detect(recording.data, **recording.options)
        found = result.defects
        if pores:
            specks = [each for each in unmatched(truth, found) if is_speck(each)]
            spots, planted = np.argwhere(ndimage.distance_transform_edt(acrylic) > 6), []
            while len(planted) < pores:
                row, column = rng.choice(spots) + rng.uniform(-0.5, 0.5, 2)
                pore = disc(column - 255.5, 255.5 - row, rng.uniform(1.2, 2.5))
                planted += [pore] * all(distance(pore, each) > 10 for each in planted + specks)
            level = np.median(result.slices[0][result.findings.part[0]])
            lack = ndimage.gaussian_filter1d(chords(planted, result.prepared.geometry), 0.7)
            found = sinospect.detect(recording.data - level * lack, **recording.options).defects
            truth, found = truth + planted, unmatched(specks, found)
        errors += [distance(truth[i], found[j]) for i, j in match(truth, found)]
        true, others = true + len(truth), others + unmatched(truth, found)
    return true, errors, others


def is_speck(defect):
    return defect.radius_px < SPECK_PX


def tooth(path, trials, seed=20_270):
    """Add discs of 2 to 5 times the tooth's attenuation, clear of its cracks.

    Return each disc's error, and by how many calls the other defects differ from those without it.
    """
    recording = Source().open(path)
    scan = sinospect.detect(recording.data, **recording.options).prepared
    sinogram, angles = scan.integrals()[:, 0], recording.options["angles"]
    plain = sinospect.detect(sinogram, angles)
    image, labels = plain.slices[0], plain.defect_labels[0]
    level = np.median(image[image > 0.3 * image.max()])
    room = ndimage.distance_transform_edt(plain.findings.part[0] & (labels == 0))
    rng, errors, changes = np.random.default_rng(seed), [], []
    for _ in range(trials):
        radius = rng.uniform(5, 12)
        spot = scan.grid.to_points(rng.choice(np.argwhere(room > radius + 3))[::-1])
        truth = disc(*spot, radius, "inclusion")
        added = level * rng.uniform(2, 5) * chords([truth], plain.prepared.geometry)
        found = sinospect.detect(sinogram + added, angles).defects
        pairs = match([truth], found)
        errors.append(distance(truth, found[pairs[0][1]]) if pairs else np.inf)
        # A crack is the same if its centre has moved by under a quarter of its length.
        before = [replace(each, radius_px=each.extent_px / 2) for each in plain.defects]
        same = len(match(before, found))
        changes.append(len(found) - len(pairs) + len(before) - 2 * same)
    return errors, changes


def row(name, true, errors, others):
    return {
        "Scans": name,
        "Found": f"{len(errors)} of {true}",
        "Other calls": others,
        "Position error (px), mean and worst": f"{np.mean(errors):.2f}, {max(errors):.2f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    scans = parser.parse_args().folder / "sinograms"
    true, errors, others = helsinki(scans / "htc2022")
    specks = sum(map(is_speck, others))
    rows = [row("Helsinki discs", true, errors, f"{specks} specks, {len(others) - specks} more")]
    true, errors, others = helsinki(scans / "htc2022", pores=12)
    rows.append(row("The same with planted pores", true, errors, str(len(others))))
    errors, changes = tooth(scans / "tooth" / "tooth.h5", trials=100)
    changed = (
        f"differ in {np.count_nonzero(changes)} scans; by over one in {sum(n > 1 for n in changes)}"
    )
    rows.append(row("A disc added to the tooth", 100, [e for e in errors if e < np.inf], changed))
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
