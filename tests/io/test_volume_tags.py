"""What TIFF tags and DICOM headers say about a volume's values, order and size."""

import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image, ImageOps
from pydicom import uid

from sinospect import InputError
from sinospect.io.scans import open_scan
from sinospect.io.volumes import open_volume

DATA = np.random.default_rng(0).integers(0, 4000, (5, 12, 16), dtype=np.uint16)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_as_pillow_does(tmp_path, orientation):
    tifffile.imwrite(tmp_path / "a.tif", DATA, extratags=[(274, "H", 1, orientation)])
    picture = Image.fromarray(DATA[0])
    picture.getexif()[274] = orientation
    upright = np.asarray(ImageOps.exif_transpose(picture))
    np.testing.assert_array_equal(open_volume(tmp_path / "a.tif")[0], upright)


def test_white_as_zero_negates_a_volume_and_not_counts(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", DATA, photometric="miniswhite")
    np.testing.assert_array_equal(open_volume(tmp_path / "a.tif")[:], 65535 - DATA)
    np.testing.assert_array_equal(open_scan(tmp_path / "a.tif").data[:], DATA)


OME = {"PhysicalSizeX": 100, "PhysicalSizeY": 200, "PhysicalSizeZ": 1, "PhysicalSizeZUnit": "mm"}


@pytest.mark.parametrize(
    ("kind", "resolution", "metadata"),
    [
        ("imagej", (10, 5), {"unit": "mm"}),
        ("imagej", (0.01, 5), {"unit": "micron", "yunit": "mm", "zunit": "cm", "spacing": 0.1}),
        ("ome", (1, 1), OME),
    ],
)
def test_voxel_sizes(tmp_path, kind, resolution, metadata):
    metadata = {"axes": "ZYX", **metadata}
    tifffile.imwrite(
        tmp_path / "a.tif", DATA, resolution=resolution, metadata=metadata, **{kind: True}
    )
    assert open_volume(tmp_path / "a.tif").voxel_mm == pytest.approx((1, 0.2, 0.1))


def test_a_grey_slice_with_three_channels(tmp_path):
    grey = np.repeat(DATA[0, ..., None], 3, axis=2)
    np.save(tmp_path / "a.npy", grey)
    tifffile.imwrite(tmp_path / "a.tif", grey, photometric="minisblack")
    for name in ("a.npy", "a.tif"):
        np.testing.assert_array_equal(open_volume(tmp_path / name)[:], DATA[:1])


def item(**fields):
    dataset = pydicom.Dataset()
    for name, value in fields.items():
        setattr(dataset, name, value)
    return dataset


def dicom(pixels, **fields):
    dataset = item(SOPClassUID=uid.CTImageStorage, SOPInstanceUID=uid.generate_uid(), **fields)
    dataset.set_pixel_data(pixels, "MONOCHROME2", 12)
    return dataset


def test_functional_groups_give_order_size_and_units(tmp_path):
    measures = item(PixelSpacing=[0.2, 0.1], SliceThickness=2)
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, -0.5 * k])],
            PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=-1000 - k)],
        )
        for k in range(5)
    ]
    dicom(
        DATA,
        SharedFunctionalGroupsSequence=[item(PixelMeasuresSequence=[measures])],
        PerFrameFunctionalGroupsSequence=frames,
    ).save_as(tmp_path / "a.dcm", enforce_file_format=True)
    volume = open_volume(tmp_path / "a.dcm", whole=True)
    assert volume.voxel_mm == pytest.approx((0.5, 0.2, 0.1))
    np.testing.assert_array_equal(volume[::-1], DATA - 1000.0 - np.arange(5)[:, None, None])


def test_the_spacing_of_frames_is_not_their_thickness(tmp_path):
    dataset = dicom(DATA, PixelSpacing=[1, 1], SliceThickness=4, SpacingBetweenSlices=2)
    dataset.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    assert open_volume(tmp_path / "a.dcm").voxel_mm == (2, 1, 1)


@pytest.mark.parametrize(
    ("positions", "cause"), [([0, 0, 1, 1, 2], "repeat"), ([0, 1, 2, 5, 8], "1 to 3 mm apart")]
)
def test_uneven_series_are_refused(tmp_path, positions, cause):
    for k, z in enumerate(positions):
        dataset = dicom(DATA[k], ImagePositionPatient=[0, 0, z])
        dataset.save_as(tmp_path / f"{k}.dcm", enforce_file_format=True)
    with pytest.raises(InputError, match=cause):
        open_volume(tmp_path, whole=True)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEGExtended12Bit])
def test_compressed_dicom(tmp_path, syntax, signed):
    lossy = syntax == uid.JPEGExtended12Bit
    pixels = DATA[0].astype(np.int16) // 2 - 1000 * (not lossy) if signed else DATA[0]
    stored = pixels.view(np.uint16) & 4095
    if syntax == uid.JPEGLSLossless:
        frame = imagecodecs.jpegls_encode(pixels.view(np.uint16))
    else:
        frame = imagecodecs.jpeg8_encode(stored, level=100, lossless=not lossy, bitspersample=12)
    dataset = dicom(pixels)
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.PixelData = pydicom.encaps.encapsulate([bytes(frame)])
    dataset.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    np.testing.assert_allclose(open_volume(tmp_path / "a.dcm")[0], pixels, atol=3 * lossy)
