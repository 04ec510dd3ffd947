"""Scans as other programs write them. NeXus files come from ESRF's own writer."""

import h5py
import hdf5plugin
import numpy as np
import pint
import pytest
import scipy.io
import tifffile
from nxtomo import NXtomo
from PIL import Image

from sinospect import InputError
from sinospect.io.angles import Angles
from sinospect.io.scans import open_frames, open_scan, scans_in

UNITS = pint.get_application_registry()
VIEWS = np.random.default_rng(0).integers(1000, 4000, (12, 6, 20), dtype=np.uint16)
FLATS = np.full((2, 6, 20), 5000, np.uint16) + np.arange(2, dtype=np.uint16)[:, None, None]
ANGLES = np.arange(12) * 15.0


def nexus(views=VIEWS):
    """A dark, a flat, the views, an alignment view and another flat."""
    scan = NXtomo()
    detector = scan.instrument.detector
    detector.data = np.concatenate([FLATS[:1] // 50, FLATS[:1], views, views[:1], FLATS[1:]])
    detector.image_key_control = [2, 1, *[0] * 12, -1, 1]
    scan.sample.rotation_angle = np.r_[0, 0, ANGLES, 0, 0] * UNITS.degree
    detector.x_pixel_size = detector.y_pixel_size = 6.5 * UNITS.micrometer
    return scan


def saved(scan, tmp_path, entry="entry0000"):
    scan.save(str(tmp_path / "scan.nx"), entry)
    return tmp_path / "scan.nx"


def test_nexus_gives_views_fields_and_their_times(tmp_path):
    found = open_scan(saved(nexus(), tmp_path))
    np.testing.assert_array_equal(found.data[:], VIEWS)
    np.testing.assert_array_equal(found.options["flats"][:], FLATS)
    np.testing.assert_array_equal(found.options["flat_views"], [0, 12])
    np.testing.assert_allclose(found.options["angles"], ANGLES)
    assert found.options["pixel_size_mm"] == pytest.approx(0.0065)
    assert len(repr(found)) < 120


def test_nexus_lengths_follow_the_optics_and_the_fan(tmp_path):
    scan = nexus()
    scan.sample.x_pixel_size = 0.65 * UNITS.micrometer
    assert open_scan(saved(scan, tmp_path)).options["pixel_size_mm"] == pytest.approx(0.00065)
    scan.instrument.source.distance = -0.02 * UNITS.meter
    scan.instrument.detector.distance = 60 * UNITS.millimeter
    options = open_scan(f"{saved(scan, tmp_path, 'fan')}::fan").options
    lengths = [options[f"{name}_mm"] for name in ("source_axis", "source_detector", "pixel_size")]
    assert lengths == pytest.approx([20, 80, 0.0026])


@pytest.mark.parametrize(("way", "axis"), [("lr", 2), ("ud", 1)])
def test_a_flipped_detector_is_flipped_back(tmp_path, way, axis):
    scan = nexus(np.flip(VIEWS, axis))
    getattr(scan.instrument.detector, f"set_transformation_from_{way}_flipped")(True)
    np.testing.assert_array_equal(open_scan(saved(scan, tmp_path)).data[:], VIEWS)


def test_oblong_pixels_are_made_square(tmp_path):
    scan = nexus()
    scan.instrument.detector.y_pixel_size = 13 * UNITS.micrometer
    found = open_scan(saved(scan, tmp_path))
    assert found.data[0].shape == found.options["flats"][0].shape == (12, 20)


def test_a_helical_nexus_scan_is_refused(tmp_path):
    scan = nexus()
    scan.sample.y_translation = np.linspace(0, 1, 16) * UNITS.millimeter
    with pytest.raises(InputError, match="helical"):
        open_scan(saved(scan, tmp_path))


def test_each_entry_is_a_scan(tmp_path):
    saved(nexus(), tmp_path, "first")
    path = saved(nexus(VIEWS + 1), tmp_path, "second")
    assert scans_in(str(path)) == [f"{path}::first", f"{path}::second"]
    np.testing.assert_array_equal(open_scan(f"{path}::second").data[:], VIEWS + 1)
    with pytest.raises(InputError, match=r"scan\.nx::first"):
        open_scan(path)


def write_hdf5(path, **datasets):
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            file[name.replace("__", "/")] = values
    return path


@pytest.mark.parametrize(
    ("name", "mapped", "cause"),
    [("frames", 12, None), ("renamed", 12, "lacks"), ("frames", 9, "75%")],
)
def test_a_virtual_dataset_needs_all_its_sources(tmp_path, name, mapped, cause):
    with h5py.File(tmp_path / "raw.h5", "w") as file:
        file.create_dataset(name, data=VIEWS, **hdf5plugin.Bitshuffle())
    layout = h5py.VirtualLayout(VIEWS.shape, VIEWS.dtype)
    layout[:mapped] = h5py.VirtualSource("raw.h5", "frames", VIEWS.shape)[:mapped]
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file.create_virtual_dataset("exchange/data", layout)
    if cause is None:
        np.testing.assert_array_equal(open_scan(tmp_path / "scan.h5").data[:], VIEWS)
    else:
        with pytest.raises(InputError, match=cause):
            open_scan(tmp_path / "scan.h5")


def test_a_blank_flat_is_a_placeholder(tmp_path):
    blank = {"exchange__data": VIEWS, "exchange__data_white": 0 * FLATS}
    assert open_scan(write_hdf5(tmp_path / "a.h5", **blank)).options["flats"] is None
    blank["process__acquisition__flat_fields__flat_field_value"] = [5000]
    flats = open_scan(write_hdf5(tmp_path / "b.h5", **blank)).options["flats"]
    np.testing.assert_array_equal(flats, FLATS[0])


def test_flats_and_darks_in_files_of_their_own(tmp_path):
    both = write_hdf5(tmp_path / "a.h5", exchange__data_white=FLATS, exchange__data_dark=VIEWS)
    np.testing.assert_array_equal(open_frames([both], "flats")[:], FLATS)
    np.testing.assert_array_equal(open_frames([both], "darks")[:], VIEWS)
    np.testing.assert_array_equal(open_frames([saved(nexus(), tmp_path)], "flats")[:], FLATS)
    after = write_hdf5(tmp_path / "flat_after.h5", entry__data__data=FLATS[1:])
    before = write_hdf5(tmp_path / "flat_before.h5", exchange__data=FLATS[:1])
    np.testing.assert_array_equal(open_frames([after, before], "flats")[:], FLATS)


GOLDEN = np.arange(12) * 111.246 % 180


@pytest.mark.parametrize(
    "names",
    [
        [f"view{k}.png" for k in range(12)],
        [f"part_{angle:g}_{k:03}.tif" for k, angle in enumerate(GOLDEN)],
        [f"at_{0.25 * k:g}deg.tif" for k in range(12)],
        [f"at_{15 * k - 90}.tif" for k in range(12)],
        [f"scan - {k}.tif" for k in range(12)],
        [f"scan_-{k}.tif" for k in range(12)],
        [f"rod2.{k}.tif" for k in range(12)],
    ],
)
def test_projections_come_in_the_order_they_were_taken(tmp_path, names):
    for name, view in zip(names, VIEWS, strict=True):
        Image.fromarray(view).save(tmp_path / name)
    np.testing.assert_array_equal(open_scan(tmp_path).data[:], VIEWS)


def test_files_that_name_their_angles_keep_them(tmp_path):
    taken = np.random.default_rng(1).permutation(ANGLES)
    for k, angle in enumerate(taken):
        tifffile.imwrite(tmp_path / f"p_{angle:.1f}_{k}.tif", VIEWS[k])
    np.testing.assert_allclose(open_scan(tmp_path).angles_of(Angles.parse("0:180"), 12), taken)


@pytest.mark.parametrize("flats", [("flat_before", "flat_after"), ("flat_0", "flat_13")])
def test_a_folders_flats_have_their_times(tmp_path, flats):
    names = [*flats, *(f"proj_{k}" for k in range(1, 13))]
    for name, frame in zip(names, [*FLATS, *VIEWS], strict=True):
        tifffile.imwrite(tmp_path / f"{name}.tif", frame)
    options = open_scan(tmp_path).options
    np.testing.assert_array_equal(options["flats"][:], FLATS)
    np.testing.assert_array_equal(options["flat_views"], [0, 12])


SINOGRAM = VIEWS[:, 0] / 8


def lines(delimiter, first=None, decimal="."):
    table = SINOGRAM if first is None else np.c_[first, SINOGRAM]
    return "\n".join(delimiter.join(map(str, row)) for row in table).replace(".", decimal)


@pytest.mark.parametrize(
    "text",
    [
        lines(","),
        lines(", "),
        "# counts\n" + lines(" "),
        "\ufeffRod 7;;\r\n\r\n" + lines(";", decimal=",") + "\n;;\n",
        lines("\t", decimal=","),
        ",".join(map(str, ["", *range(20)])) + "\n" + lines(",", range(12)),
        ",".join(["angle", *(f"pixel {k}" for k in range(20))]) + "\n" + lines(",", ANGLES),
    ],
)
def test_a_sinogram_as_text(tmp_path, text):
    (tmp_path / "scan.csv").write_text(text, encoding="utf-8")
    found = open_scan(tmp_path / "scan.csv")
    np.testing.assert_array_equal(found.data, SINOGRAM)
    np.testing.assert_array_equal(found.options.get("angles", []), ANGLES[: 12 * ("angle" in text)])


def test_a_sinogram_among_matlab_variables(tmp_path):
    variables = {"sino": SINOGRAM, "image": np.ones((9, 9)), "anglesRad": np.deg2rad(ANGLES)}
    scipy.io.savemat(tmp_path / "a.mat", variables)
    found = open_scan(tmp_path / "a.mat")
    np.testing.assert_array_equal(found.data, SINOGRAM)
    np.testing.assert_allclose(found.options["angles"], ANGLES)
    scipy.io.savemat(tmp_path / "b.mat", {"a": SINOGRAM, "b": SINOGRAM})
    with pytest.raises(InputError, match=r"several matrices \(a, b\)"):
        open_scan(tmp_path / "b.mat")


def test_matlabs_format_7_3(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["R"] = SINOGRAM.T
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    np.testing.assert_array_equal(open_scan(tmp_path / "a.mat").data, SINOGRAM)
