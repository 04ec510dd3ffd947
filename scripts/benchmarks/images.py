"""MIST and distortion correction, beside OpenCV, scikit-image and Discorpy."""

import numpy as np
from benchmarks import peers
from benchmarks.timing import SEED, Feature, Job, saved

import sinospect
from sinospect.classical.grabcut.box import Box
from sinospect.classical.grabcut.markers import mist_marker
from sinospect.simulation.abdomens import organ_slice
from sinospect.simulation.plates import Intensifier, Plate


def grabcut(folder, times):
    size = round(400 * times**0.5)
    image, organ = organ_slice(np.random.default_rng(SEED), size)
    box, files = Box.around(organ).grown(0.15, organ.shape), saved(folder, [image])
    return Job(
        input=f"a box in {size}²",
        function=lambda: sinospect.grabcut(image, box),
        line=["grabcut", *files, "--box", ",".join(map(str, box))],
        peer=peers.opencv_grabcut,
        files=files,
        given=list(box),
    )


def marker(folder, times):
    size = round(160 * times**0.5)
    image, _ = organ_slice(np.random.default_rng(SEED), size)
    return Job(
        input=f"radius 45, {size}²",
        function=lambda: mist_marker(image),
        peer=peers.skimage_marker,
        files=saved(folder, [image]),
    )


def plate(size):
    return Plate(pitch_px=25).image(Intensifier(size=size).seen(), np.random.default_rng(SEED))


def calibrate(folder, times):
    image = plate(size := round(900 * times**0.5))
    files = saved(folder, [image])
    return Job(
        input=f"{len(sinospect.calibrate(image).dots):,} dots in {size}²",
        function=lambda: sinospect.calibrate(image),
        line=["calibrate", *files],
        peer=peers.discorpy_calibration,
        files=files,
    )


def undistort(folder, times):
    image = plate(1024)
    calibration = sinospect.calibrate(image).calibration
    calibration.save(folder / "calibration.json")
    frames = np.repeat((1000 + 20_000 * image.clip(0)).astype(np.uint16)[None], 8 * times, axis=0)
    files = saved(folder, [frames])
    return Job(
        input=f"{len(frames)} frames, 1024²",
        function=lambda: sinospect.undistort(frames, calibration),
        line=["undistort", *files, "--calibration", folder / "calibration.json"],
        peer=peers.discorpy_unwarping,
        files=files,
        given=peers.discorpy_calibration(image)[0],
    )


FEATURES = {
    "grabcut": Feature(grabcut, "OpenCV GrabCut"),
    "marker": Feature(marker, "scikit-image"),
    "calibrate": Feature(calibrate, "Discorpy"),
    "undistort": Feature(undistort, "Discorpy"),
}
