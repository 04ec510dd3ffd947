from dataclasses import replace

import numpy as np
import pytest
from voxel_scenes import inspection, mask_of, painted

from sinospect.inspection.footprints import projection_masks
from sinospect.report.charts import to_png
from sinospect.simulation.solids import Solid, project_solids
from sinospect.tomography.cone import ConeBeam

FLAWS = [Solid.ball((14, 8, 12), 4), Solid("ellipsoid", (-6, -3, 30), (12, 7, 6))]


@pytest.fixture(scope="module")
def found():
    return inspection(FLAWS, options={"pixel_size_mm": 0.1}, doubts=("A <b> is in doubt.",))


def test_labels_and_records_share_their_ids(found):
    labels = found.defect_labels
    assert (labels.dtype, labels.voxel_mm) == (np.uint16, (0.1, 0.1, 0.1))
    np.testing.assert_array_equal(labels[:], painted(found.findings.regions, labels.shape))
    for row, solid in zip(found.records(), FLAWS[::-1], strict=True):
        assert labels[:][round(row["z_px"]), round(row["row"]), round(row["column"])] == row["id"]
        assert row["extent_mm"] == pytest.approx(solid.extent_px / 10, abs=0.05)


@pytest.mark.parametrize("cone", [False, True])
def test_the_mask_holds_the_rays_that_cross_a_defect(found, cone):
    geometry, mask = found.prepared.geometry, found.mask()
    if cone:
        geometry = replace(ConeBeam.evenly(12, 48, 64, source_px=90), roll_rad=0.05)
        mask = np.array(list(projection_masks(found.measures.voxels, geometry, 48)))
    chords = project_solids([(each, 1.0) for each in FLAWS], geometry, 48)
    assert mask[chords > 7].all()
    assert (mask != (chords > 1)).sum() < 0.16 * mask.sum()


def test_slices_are_reconstructed_if_the_detector_kept_none():
    slices = inspection(FLAWS, slices=None).slices[:]
    assert slices[mask_of(FLAWS[1], slices.shape)].mean() < 0.002
    assert slices[3, 20:44, 20:44].mean() == pytest.approx(0.01, rel=0.03)


def test_a_notebook_gets_a_short_repr_a_table_and_a_plot(found):
    assert repr(found).startswith("Inspection(2 voids; greatest extent 2.")
    assert all(len(repr(each)) < 160 for each in (found, found.measures, *found.defects))
    html = found._repr_html_()
    assert (html.count("<tr>"), "A &lt;b&gt; is" in html, "extent (mm)" in html) == (3, True, True)
    figure = found.plot()
    along_z = figure.axes[0].images[1]
    assert along_z.get_extent() == pytest.approx([-3.2, 3.2, -3.2, 3.2])
    assert along_z.get_array()[round(31.5 - 8), round(31.5 + 14)] == found.records()[1]["extent_mm"]
    assert to_png(inspection([], rows=1).plot()).startswith(b"\x89PNG")
