"""Scanners' settings files, each for 20 views of 6 × 8 px at 0.2 mm, 100 mm and 400 mm."""

import numpy as np
import pytest
import tifffile

from sinospect import InputError
from sinospect.io.scans import open_scan

NIKON = """[XTekCT]
Name=rod 7
InputSeparator=_
SrcToObject=100
SrcToDetector=400.0
DetectorPixelsX=8
DetectorPixelsY=6
DetectorPixelSizeX=0.2
Projections=20
InitialAngle=0
AngularStep=18
WhiteLevel=60000
"""
WAYGATE = """[General]
SystemName=µCT
[Geometry]
FDD=400
FOD=100
VoxelSizeX=0.05
[CalibValue]
NumberImages=18
[CT]
NumberImages=20
RotationSector=360.0
[VSensor]
NumTiles=1
[Trajectory]
Active=0
[Image]
DimX=8
DimY=6
FreeRay=60000
[Detector]
PixelsizeX=0.1
PixelsizeX=0.1
"""
BRUKER = """[Acquisition]
Filename Prefix=rod~00
Number Of Files=   21
Number of Rows=  6
Number Of Columns= 8
Camera to Source (mm)=400,0
Object to Source (mm)=100,0
Image Pixel Size (um)=50
Rotation Step (deg)=18.000
Reference Intensity=60000
Scanning Trajectory=ROUND
Number of connected scans=1
"""
TESCAN = """[Acquisition settings]
Vertical mode = "Cone beam"
File base name = "scan_"
total projections = 20
[CT-parameters IN]
Start angle = "0.000000"
Last angle = "360.000000"
SOD = "100.0"
SDD = "400.0"
Pixel size = "0.200000"
"""
MAKERS = {
    "nikon": ("rod 7.xtekct", NIKON, "rod 7_{:04}.tif", 1),
    "waygate": ("rod_409.pca", WAYGATE, "rod_409{:05}.tif", 1),
    "bruker": ("rod~00.log", BRUKER, "rod~00{:08}.tif", 0),
    "tescan": ("Acquisition settings XRE.txt", TESCAN, "scan_{:06}.tif", 0),
}


def scanned(folder, maker, views=range(21), change=("", "")):
    name, text, picture, first = MAKERS[maker]
    (folder / name).write_text(text.replace(*change), encoding="cp1252", newline="\r\n")
    for view in views:
        tifffile.imwrite(folder / picture.format(view + first), np.full((6, 8), view, np.uint16))
    for other in ("io000000", "rod~00_arc", "rod~00_rec0001"):
        tifffile.imwrite(folder / f"{other}.tif", np.full((6, 8), 60000, np.uint16))
    return folder / name


@pytest.mark.parametrize("maker", MAKERS)
def test_the_file_or_its_folder_gives_the_scan(tmp_path, maker):
    for path in (scanned(tmp_path, maker), tmp_path):
        found = open_scan(path)
        options = found.options
        np.testing.assert_array_equal(found.data[:, 0, 0], range(20))
        np.testing.assert_allclose(options["angles"], np.arange(20) * 18)
        lengths = [
            options[f"{name}_mm"] for name in ("pixel_size", "source_axis", "source_detector")
        ]
        assert lengths == pytest.approx([0.2, 100, 400])
        assert (np.asarray(options["flats"]) == 60000).all()


@pytest.mark.parametrize("maker", MAKERS)
def test_a_missing_picture_leaves_the_others_their_angles(tmp_path, maker):
    views = [view for view in range(21) if view != 7]
    found = open_scan(scanned(tmp_path, maker, views))
    np.testing.assert_allclose(found.options["angles"], found.data[:, 0, 0] * 18.0)


@pytest.mark.parametrize("maker", MAKERS)
@pytest.mark.parametrize(("views", "cause"), [(0, "not beside it"), (12, "there are 12")])
def test_absent_projections_are_refused(tmp_path, maker, views, cause):
    with pytest.raises(InputError, match=cause):
        open_scan(scanned(tmp_path, maker, range(views)))


@pytest.mark.parametrize(
    ("maker", "change", "cause"),
    [
        ("nikon", ("XTekCT", "XTekHelixCT"), "helical"),
        ("nikon", ("SrcToObject=100", "SrcToObject=500"), "distances cannot be right"),
        ("nikon", ("PixelsX=8", "PixelsX=16"), "binned or cropped"),
        ("nikon", ("AngularStep=18", ""), "AngularStep is missing"),
        ("waygate", ("Active=0", "Active=1"), "helical"),
        ("waygate", ("NumTiles=1", "NumTiles=2"), "tiled"),
        ("waygate", ("FOD=100", "FOD=0"), "distances cannot be right"),
        ("bruker", ("ROUND", "SPIRAL"), "helical"),
        ("bruker", ("scans=1", "scans=2"), "tiled"),
        ("tescan", ("Cone beam", "Helical"), "helical"),
    ],
)
def test_scans_that_cannot_be_inspected_are_refused(tmp_path, maker, change, cause):
    scanned(tmp_path, maker, change=change)
    with pytest.raises(InputError, match=cause):
        open_scan(tmp_path)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("nikon/settings.xtekct", "3142 projections"),
        ("nikon/Lego_alignment test_1.xtekct", "1570 projections"),
        ("waygate/FEG230530_412.pca", "900 projections"),
        ("bruker/MML0514A_gg_lumbar1_al_26.8um_2k_.log", "1200 projections"),
        ("bruker/DRP_P21_3.log", "tiled"),
        ("tescan", "1440 projections"),
        ("tescan/scan settings.txt", "1440 projections"),
    ],
)
def test_real_settings_are_understood(measured, name, cause):
    with pytest.raises(InputError, match=cause):
        open_scan(measured / "scanners" / name)
