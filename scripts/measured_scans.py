"""Score the packaged model on measured public scans, and print a Markdown table.

python scripts/measured_scans.py DIR, where DIR is laid out as docs/development.md describes.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.measure import label, regionprops

import sinospect
from sinospect.defects.shapes import Ellipse
from sinospect.evaluation.matching import distance, match
from sinospect.scans.flats import mean_frame, transmission
from sinospect.scans.source import Source


def holes(mask_file):
    """Return the holes in the organisers' mask, whose pixel is one px."""
    acrylic = np.asarray(Image.open(mask_file).convert("L")) > 0
    found = []
    for region in regionprops(label(~acrylic, connectivity=1)):
        if region.bbox[0] > 0:  # the air starts at the top
            (row, column), radius = region.centroid, np.sqrt(region.area / np.pi)
            found.append(Ellipse(column - 255.5, 255.5 - row, radius, radius).measure("void"))
    return found


def helsinki(folder):
    """Return the numbers of holes and of calls, and each pair's distance in px."""
    true = calls = 0
    errors = []
    for path in sorted(folder.glob("*_full.mat")):
        recording = Source().open(path)
        found = sinospect.detect(recording.data, **recording.options).defects
        truth = holes(path.with_name(path.name.replace("full.mat", "mask.png")))
        errors += [distance(truth[i], found[j]) for i, j in match(truth, found)]
        true, calls = true + len(truth), calls + len(found)
    return true, calls, errors


def tooth(path, trials, seed=20_270):
    """Add discs of 2 to 5 times the tooth's attenuation. Return each error, and the new calls."""
    recording = Source().open(path)
    frame, angles = recording.data.shape[1:], recording.options["angles"]
    flat, dark = (
        mean_frame(recording.options[name], frame, name)[0] for name in ("flats", "darks")
    )
    sinogram = -np.log(transmission(recording.data[:, 0], flat, dark))
    plain = sinospect.detect(sinogram, angles)
    geometry = plain.rows.reference.geometry
    image = sinospect.fbp(sinogram, geometry, blur=2)
    level = np.median(image[image > 0.3 * image.max()])
    spots = np.argwhere(image > 0.5 * level)[:, ::-1] * (1, -1) + np.array([-319.5, 319.5])
    rng, errors, new_calls = np.random.default_rng(seed), [], []
    for _ in range(trials):
        disc, added = Ellipse(*rng.choice(spots), *[rng.uniform(5, 12)] * 2), sinogram.copy()
        disc.add_chords(added, geometry, level * rng.uniform(2, 5))
        found, truth = sinospect.detect(added, angles).defects, disc.measure("inclusion")
        pairs = match([truth], found)
        errors.append(distance(truth, found[pairs[0][1]]) if pairs else np.inf)
        new_calls.append(len(found) - len(pairs) - len(match(plain.defects, found)))
    return errors, new_calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    scans = parser.parse_args().folder / "sinograms"
    true, calls, errors = helsinki(scans / "htc2022")
    print(
        "| Scans | Found | False calls | Position error (px), mean and worst |\n|---|---|---|---|"
    )
    print(
        f"| Helsinki discs | {len(errors)} of {true} | {calls - len(errors)} | "
        f"{np.mean(errors):.2f}, {max(errors):.2f} |"
    )
    errors, new_calls = tooth(scans / "tooth" / "tooth.h5", trials=100)
    found = [error for error in errors if np.isfinite(error)]
    over_one = sum(count > 1 for count in new_calls)
    print(
        f"| A disc added to the tooth | {len(found)} of {len(errors)} | {sum(new_calls)} new; "
        f"over one in {over_one} scans | {np.mean(found):.2f}, {max(found):.2f} |"
    )


if __name__ == "__main__":
    main()
