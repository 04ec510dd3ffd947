"""Input that is cut short, damaged, mislabelled or too large is refused, and nothing is left."""

import gzip
import math
import os
import shutil
import struct
import tempfile
import zlib
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
import scenes
import scipy.io
import tifffile
from pictures import write_dicom
from PIL import Image

TERABYTES = (10_000,) * 3


def hdf5(name, values=None, **options):
    with h5py.File(name, "w") as file:
        file.create_dataset("exchange/data", data=values, **options)


def nexus(name, values):
    with h5py.File(name, "w") as file:
        file["entry/detector/data"] = values
        file["entry/detector/image_key"] = np.zeros(len(values))
        for number in range(30):
            file[f"entry/back{number}"] = h5py.SoftLink("/entry")


def helsinki(name, values):
    parameters = {"angles": scenes.degrees(len(values)), "pixelSizePost": 0.1}
    parameters |= {"distanceSourceOrigin": 4000, "distanceSourceDetector": 5000}
    scan = {"sinogram": -np.log(values / 40_000), "parameters": parameters}
    scipy.io.savemat(name, {"scan": scan})


def photograph(name, values):
    Image.fromarray((values[5] // 16).astype(np.uint8)).save(name)


def nifti(name, values):
    nibabel.save(nibabel.Nifti1Image(values.T, np.eye(4)), name)


FORMATS = [
    ("detect", "a.npy", np.save),
    ("detect", "a.h5", hdf5),
    ("detect", "a.nxs", nexus),
    ("reconstruct", "a.mat", helsinki),
    ("reconstruct", "a.tif", lambda name, a: tifffile.imwrite(name, a, compression="lzw")),
    ("segment", "a.tif", lambda name, a: tifffile.imwrite(name, a, imagej=True, truncate=True)),
    ("segment", "a.nii", nifti),
    ("porosity", "a.nii.gz", nifti),
    ("porosity", "a.dcm", write_dicom),
    ("grabcut", "a.tif", lambda name, a: tifffile.imwrite(name, a, tile=(16, 16))),
    ("calibrate", "a.png", lambda name, a: Image.fromarray(a).save(name)),
    ("undistort", "a.jpg", photograph),
    ("undistort", "a.bmp", photograph),
    ("undistort", "a.dcm", write_dicom),
    ("undistort", "a.tif", lambda name, a: tifffile.imwrite(name, a, compression="zlib")),
]


@pytest.mark.parametrize(("command", "name", "save"), FORMATS)
def test_cut_short_empty_or_mislabelled(cli, jobs, command, name, save):
    job = jobs[command]
    save(name, job.values)
    assert cli(*job.on(name, "whole")).status == 0
    whole = Path(name).read_bytes()
    other = "HDF5" if name == "a.npy" else ".npy"
    (hdf5 if name == "a.npy" else np.save)("other.npy", job.values)
    for content, cause in [
        (b"", "empty"),
        (whole[:9], "cut short"),
        (whole[: len(whole) * 6 // 10], "cut short"),
        (b"Not found\n" * 99, "misnamed"),
        (Path("other.npy").read_bytes(), f"its content is {other}"),
    ]:
        Path(name).write_bytes(content)
        assert cli(*job.on(name)).refused(name, cause)
        assert not Path("out").exists()


@pytest.mark.parametrize(("name", "save"), [("a.nii.gz", nifti), ("a.png", photograph)])
def test_a_download_that_ends_in_zeros_fails_its_checksum(cli, jobs, name, save):
    save(name, jobs["segment"].values)
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    assert cli(*jobs["segment"].on(name)).refused(name, "copy it again")


def test_a_scan_that_was_broken_off_is_not_filled_with_zeros(cli, jobs):
    job = jobs["detect"]
    hdf5("a.h5", shape=job.values.shape, dtype="u2", chunks=(1, 2, 224))
    with h5py.File("a.h5", "r+") as file:
        file["exchange/data"][:36] = job.values[:36]
    assert cli(*job.on("a.h5")).refused("a.h5", "only 75%")


def test_a_missing_hdf5_filter_is_named(cli, jobs):
    layout = {"shape": (48, 224), "dtype": "u2", "chunks": (48, 224)}
    hdf5("a.h5", **layout, compression=32767, allow_unknown_filter=True)
    with h5py.File("a.h5", "r+") as file:
        file["exchange/data"].id.write_direct_chunk((0, 0), b"packed")
    assert cli(*jobs["reconstruct"].on("a.h5")).refused("filter 32767")


def npy_header(name, shape=TERABYTES, fortran_order=False):
    with Path(name).open("wb") as file:
        header = {"descr": "<u2", "fortran_order": fortran_order, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)


def sparse_npy(name, shape=TERABYTES):
    npy_header(name, shape)
    os.truncate(name, Path(name).stat().st_size + 2 * math.prod(shape))


def sparse(name):
    Path(name).write_bytes(b"1\n")
    os.truncate(name, 2 * 10**12)


def huge_tiff(name):
    tifffile.imwrite(name, np.zeros((8, 8, 3), np.uint8), metadata=None)
    with tifffile.TiffFile(name, mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages.first.tags[tag].overwrite(10**6)


def huge_png(name):
    Image.new("L", (8, 8)).save(name)
    content = bytearray(Path(name).read_bytes())
    content[16:24] = struct.pack(">II", 10**6, 10**6)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    Path(name).write_bytes(content)


def huge_nifti(name):
    header = nibabel.Nifti1Header()
    header.set_data_shape(TERABYTES)
    content = header.binaryblock + bytes(100)
    Path(name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)


def huge_angles(name):
    hdf5(name, np.ones((48, 224)))
    with h5py.File(name, "r+") as file:
        file.create_dataset("exchange/theta", (10**12,), "f4", chunks=True)


@pytest.mark.parametrize("save", [npy_header, sparse_npy])
def test_every_command_refuses_terabytes(cli, job, save):
    save("a.npy")
    assert cli(*job.on("a.npy")).refused("a.npy", "over the limit of 274,877,906,944")


@pytest.mark.parametrize(
    ("command", "name", "save"),
    [
        ("detect", "a.npy", lambda name: sparse_npy(name, (10**6, 10**6))),
        ("detect", "a.h5", lambda name: hdf5(name, shape=TERABYTES, dtype="u2", chunks=True)),
        ("detect", "a.h5", huge_angles),
        ("reconstruct", "a.mat", sparse),
        ("segment", "a.tif", huge_tiff),
        ("undistort", "a.tif", huge_tiff),
        ("grabcut", "a.png", huge_png),
        ("calibrate", "a.csv", sparse),
        ("segment", "a.nii", huge_nifti),
        ("segment", "a.nii.gz", huge_nifti),
        ("porosity", "a.dcm", lambda n: write_dicom(n, np.eye(99, dtype="u2"), NumberOfFrames=1e9)),
    ],
)
def test_every_format_refuses_terabytes(cli, jobs, command, name, save):
    save(name)
    assert cli(*jobs[command].on(name)).refused(name, "over the limit")


@pytest.mark.parametrize(
    ("command", "option"),
    [("detect", option) for option in ("--angles", "--flats", "--darks", "--model")]
    + [("reconstruct", "--calibration"), ("grabcut", "--scribbles"), ("grabcut", "--previous")],
)
def test_a_bad_side_file_is_named(cli, jobs, command, option):
    Path("empty.npy").touch()
    np.save("words.npy", ["a"] * 48)
    npy_header("cut.npy", (5, 2, 224))
    sparse_npy("huge.npy", (10**12,))
    os.mkfifo("pipe.npy")
    names = ["empty.npy", "words.npy", "cut.npy", "huge.npy", "missing.npy"]
    for name in names + ["pipe.npy"] * (option != "--model"):
        assert cli(*jobs[command].saved(), option, name).refused(name)
        assert not Path("out").exists()


def test_a_copy_that_cannot_fit_the_temporary_folder_is_not_begun(cli, jobs, monkeypatch):
    np.save("a.npy", np.asfortranarray(jobs["segment"].values))
    usage = shutil.disk_usage(".")._replace(free=40_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert cli(*jobs["segment"].on("a.npy")).refused("a.npy", tempfile.gettempdir(), "TMPDIR")


@pytest.mark.parametrize("suffix", ["tif", "dcm"])
def test_a_missing_slice_is_not_closed_up(cli, jobs, suffix):
    Path("slices").mkdir()
    for z, page in enumerate(jobs["segment"].values):
        if suffix == "tif":
            tifffile.imwrite(f"slices/{z}.tif", page)
        else:
            write_dicom(f"slices/{z}.dcm", page, ImagePositionPatient=[0, 0, z])
    assert cli(*jobs["segment"].on("slices", "whole")).status == 0
    Path(f"slices/4.{suffix}").unlink()
    assert cli(*jobs["segment"].on("slices")).refused(f"after 3.{suffix}")
    Path(f"slices/4.{suffix}").symlink_to("gone")
    assert cli(*jobs["segment"].on("slices")).refused(f"4.{suffix}: no such file")


@pytest.mark.parametrize(
    ("command", "kept"), [("detect", "good_mask.tif"), ("undistort", "good.npy")]
)
def test_bad_files_in_a_batch_cost_no_other_result(cli, jobs, contents, command, kept):
    job = jobs[command]
    assert cli(*job.saved(output="alone")).status == 0
    Path("cut.npy").write_bytes(Path("good.npy").read_bytes()[:-1])
    npy_header("huge.npy")
    os.mkfifo("pipe.npy")
    Path("empty").mkdir()
    bad = ["cut.npy", "huge.npy", "pipe.npy", "empty", "missing.npy", "long" * 70]
    finished = cli(*job.on(bad[0]), "good.npy", *bad[1:])
    assert finished.status == 3
    assert sorted(line.split(": ")[1] for line in finished.err.splitlines()) == sorted(bad)
    assert contents("out")[kept] == contents("alone")[kept]
