import subprocess
import sys

import nibabel
import numpy as np
import pytest
import tifffile
from pictures import write_dicom
from PIL import Image

from sinospect.errors import InputError
from sinospect.io.formats import raw
from sinospect.io.pictures import open_image
from sinospect.io.stacks import write_volume
from sinospect.io.units import in_mm
from sinospect.io.volumes import Volume, open_volume

DATA = np.random.default_rng(0).integers(0, 250, (12, 9, 7))


def page_by_page(path, pages, **options):
    with tifffile.TiffWriter(path) as file:
        for page in pages:
            file.write(page, **options)


def pictures(suffix):
    def save(path, data):
        path.mkdir()
        for z, page in enumerate(data):
            Image.fromarray(page).save(path / f"slice_{z}{suffix}")

    return save


def nifti(order):
    def save(path, data):
        affine = np.diag([0.1, 0.2, 0.3, 1])[:, [*(2 - axis for axis in order), 3]]
        nibabel.save(nibabel.Nifti1Image(data.transpose(order), affine), path)

    return save


WRITERS = {
    "plain.tif": tifffile.imwrite,
    "big_endian.tif": lambda path, data: tifffile.imwrite(path, data, byteorder=">"),
    "packed.tif": lambda path, data: tifffile.imwrite(path, data, compression="zlib"),
    "imagej.tif": lambda path, data: tifffile.imwrite(path, data, imagej=True),
    "one_header.tif": lambda path, data: tifffile.imwrite(path, data, imagej=True, truncate=True),
    "pages.tif": page_by_page,
    "bare.tif": lambda path, data: page_by_page(path, data, metadata=None),
    "c.npy": np.save,
    "fortran.npy": lambda path, data: np.save(path, np.asfortranarray(data)),
    "last.nii": nifti((2, 1, 0)),
    "last.nii.gz": nifti((2, 1, 0)),
    "first.nii.gz": nifti((0, 1, 2)),
    "middle.nii": nifti((1, 0, 2)),
    "tiffs": pictures(".tif"),
}


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_reads_back(tmp_path, monkeypatch, name, dtype):
    monkeypatch.setattr(raw, "_BLOCK_BYTES", 300)
    WRITERS[name](tmp_path / name, DATA.astype(dtype))
    volume = open_volume(tmp_path / name)
    assert (volume.shape, volume.dtype) == (DATA.shape, dtype)
    np.testing.assert_array_equal(volume[:], DATA)
    np.testing.assert_array_equal(volume[-2], DATA[-2])
    np.testing.assert_array_equal(volume[3:8, 2:, 1], DATA[3:8, 2:, 1])
    if ".nii" in name:
        assert volume.voxel_mm == pytest.approx((0.3, 0.2, 0.1))


@pytest.mark.parametrize(("suffix", "dtype"), [(".png", "uint16"), (".bmp", "uint8")])
def test_picture_folders_are_in_natural_order(tmp_path, suffix, dtype):
    pictures(suffix)(tmp_path / "slices", DATA.astype(dtype))
    np.testing.assert_array_equal(open_volume(tmp_path / "slices")[:], DATA)


@pytest.mark.parametrize("share", [0.3, 0.6])
@pytest.mark.parametrize("name", [name for name in WRITERS if "." in name])
def test_a_truncated_file_is_refused(tmp_path, name, share):
    path = tmp_path / name
    WRITERS[name](path, np.tile(DATA, (1, 4, 4)).astype("float32"))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="cut short"):
        open_volume(path)[:]


def test_slices_of_unequal_size_are_refused(tmp_path):
    pages = [DATA[0].astype("uint8"), DATA[1, 1:].astype("uint8")]
    pictures(".png")(tmp_path / "slices", pages)
    page_by_page(tmp_path / "stack.tif", pages)
    for name in ("slices", "stack.tif"):
        with pytest.raises(InputError, match="equal size"):
            open_volume(tmp_path / name)[:]


def test_raw_needs_a_shape_that_fits(tmp_path):
    DATA.astype(">u2").tofile(path := tmp_path / "scan.raw")
    np.testing.assert_array_equal(open_volume(path, DATA.shape, ">u2")[:], DATA)
    for shape, dtype in ((None, None), (DATA.shape, None), (DATA.shape, "uint8")):
        with pytest.raises(InputError, match="--dtype"):
            open_volume(path, shape, dtype)


def test_a_thumbnail_is_no_slice(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(DATA[0], metadata=None)
        file.write(DATA[0, ::3, ::3], subfiletype=1, metadata=None)
    np.testing.assert_array_equal(open_volume(tmp_path / "a.tif")[:], DATA[:1])


def test_channels_are_not_taken_for_slices(tmp_path):
    data = DATA.astype("uint8").reshape(6, 2, 9, 7)
    tifffile.imwrite(tmp_path / "a.tif", data, ome=True, metadata={"axes": "ZCYX"})
    with pytest.raises(InputError, match="one channel"):
        open_volume(tmp_path / "a.tif")


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_nifti_is_rescaled(tmp_path, name):
    image = nibabel.Nifti1Image(DATA.T * 0.37 - 9, np.eye(4), dtype=">i2")
    nibabel.save(image, tmp_path / name)
    np.testing.assert_allclose(open_volume(tmp_path / name)[:], DATA * 0.37 - 9, atol=0.01)


def test_a_negative_dicom_is_shown_as_a_viewer_shows_it(tmp_path):
    tags = {"PhotometricInterpretation": "MONOCHROME1", "WindowCenter": 100, "WindowWidth": 50}
    write_dicom(tmp_path / "a", DATA[0].astype("uint16"), **tags)
    np.testing.assert_array_equal(open_image(tmp_path / "a"), 200 - DATA[0])
    np.testing.assert_array_equal(open_image(tmp_path / "a", window=(5, 9)), 10 - DATA[0])


@pytest.mark.parametrize("unit", ["um", "µm", "μm", "\\u00B5m", "Microns", "micrometre"])
def test_units_as_files_spell_them(unit):
    assert in_mm(unit) == 0.001


def test_plain_files_load_no_other_reader(tmp_path):
    np.save(tmp_path / "a.npy", DATA)
    tifffile.imwrite(tmp_path / "a.tif", DATA)
    code = (
        "import pathlib, sys; from sinospect.io import pictures, scans\n"
        "for path in pathlib.Path(sys.argv[1]).iterdir():\n"
        "    scans.open_scan(path).data[:], pictures.open_image(path, 0)\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split()
    assert not {"PIL", "h5py", "nibabel", "pydicom", "scipy"} & set(loaded)


def test_the_voxel_size_is_written_and_read(tmp_path):
    data = DATA.astype("uint8")
    volume = Volume(shape=data.shape, dtype=data.dtype, page=data.__getitem__, voxel_mm=(3, 2, 0.5))
    write_volume(tmp_path / "out.tif", volume)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out.tif"), data)
    assert open_volume(tmp_path / "out.tif").voxel_mm == pytest.approx((3, 2, 0.5))


def test_measured_patients(measured):
    series = open_volume(measured / "patients/liver_dicom")
    assert series.shape == (3, 512, 512)
    assert series.patient_id
    assert np.median(series[0][series[0] < -500]) == pytest.approx(-1000, abs=30)
    assert open_volume(measured / "patients/abdomen_jpeg2000.dcm")[0].shape == (512, 512)
    assert open_volume(measured / "patients/abdomen_3mm.nii.gz").voxel_mm == (3, 3, 3)
