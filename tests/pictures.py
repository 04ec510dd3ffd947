"""Image files for the tests of `grabcut` and `undistort`."""

import pydicom

from sinospect.evaluation.outcome import overlap


def write_dicom(path, pixels, **tags):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.CTImageStorage
    dataset.set_pixel_data(pixels, "MONOCHROME2", 16)
    dataset.update(tags)
    dataset.save_as(path, enforce_file_format=True)


def dice(found, true):
    return overlap(found, true)["f1"]
