import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation
from voxel_scenes import inspection, mask_of

from sinospect import InputError, Limits, segment
from sinospect.simulation.solids import Solid

OBLIQUE = Rotation.from_euler("zy", (30, 50), degrees=True).as_matrix()
FLAWS = [
    Solid("ellipsoid", (-6, 0, 24), (15, 13, 1.5), OBLIQUE),
    Solid.ball((14, 8, 12), 4),
    Solid.ball((0, 23, 36), 2),
]


@pytest.fixture(scope="module")
def found():
    return inspection(FLAWS, options={"pixel_size_mm": 0.1})


@pytest.mark.parametrize(
    ("limits", "failed"),
    [
        ({"max_diameter": "20px"}, {"max_diameter": [1]}),  # its equal ball is 13 px across
        ({"max_length": 0.6}, {"max_length": [1, 2]}),
        ({"max_length": "600 µm", "max_count": 3}, {"max_length": [1, 2]}),
        ({"max_diameter": "3,2 MM"}, {}),
        ({"min_depth": "5px"}, {"min_depth": [3]}),
        ({"min_depth": "5px", "min_size": "6px"}, {}),
        ({"max_count": 1, "min_size": "0.6mm"}, {"max_count": [1, 2]}),
        ({"max_void_fraction": "1.2%"}, {"max_void_fraction": [1, 2, 3]}),
        ({"max_void_fraction": 0.014}, {}),
    ],
)
def test_a_limit_names_the_defects_beyond_it(found, limits, failed):
    verdict = Limits(**limits).judge(found)
    assert (verdict.outcome, verdict.failed) == ("fail" if failed else "pass", failed)
    ids = ", ".join(map(str, *failed.values())) if failed else "a void of 0.3 mm or more"
    assert ids in str(verdict)


def test_the_void_fraction_is_that_of_the_closed_forms(found):
    part = np.pi * 28**2 * 48
    assert found.totals["part_volume_mm3"] == pytest.approx(part / 1000, rel=0.01)
    assert found.void_fraction == pytest.approx(sum(f.volume_px3 for f in FLAWS) / part, rel=0.03)


@pytest.mark.parametrize(
    ("flaws", "given", "limits", "doubt"),
    [
        ([], {"doubts": ("Some rays are starved.",)}, {"max_count": 0}, "starved"),
        ([], {}, {"max_diameter": 2}, "--max-diameter of 2 px is below"),
        ([], {}, {"max_count": 0, "min_size": 1}, "--min-size of 1 px is below"),
        ([], {"detectable_diameter_px": None}, {"max_count": 0}, "not known"),
        ([Solid.ball((0, 0, 0), 4)], {}, {"max_diameter": 20}, "(defect 1) may be larger"),
        ([Solid.ball((0, 0, 20), 4)], {"rod_px": 99}, {"min_depth": 2}, "depths are not known"),
    ],
)
def test_a_doubt_rules_out_a_pass(flaws, given, limits, doubt):
    verdict = Limits(**limits).judge(inspection(flaws, **given))
    assert verdict.outcome == "incomplete"
    assert [doubt in each for each in verdict.doubts] == [True]


def test_rows_left_out_can_fail_but_not_pass():
    some = inspection([Solid.ball((0, 0, 9), 4)], options={"rows": slice(0, 20)})
    assert [Limits(max_count=n).judge(some).outcome for n in (0, 1)] == ["fail", "incomplete"]


@pytest.mark.parametrize(
    "limits",
    [
        *({"max_diameter": size} for size in ("", "-1", "nan", "1e999", "2 in", "1,000", "1 2")),
        *({"max_void_fraction": share} for share in ("0.5", 2, "1mm")),
        {"min_size": 3},
        {"max_count": -1},
    ],
)
def test_an_unclear_limit_is_refused(limits):
    with pytest.raises(InputError, match=next(iter(limits)).replace("_", "-")):
        Limits(**limits)


def test_a_limit_in_mm_needs_the_size_of_a_px():
    with pytest.raises(InputError, match="--pixel-size"):
        Limits(min_depth="1mm").judge(inspection([]))


def test_segment_doubts_what_the_faces_of_the_volume_cut():
    shape = (30, 40, 40)
    grey = mask_of(Solid("cylinder", (0, 0, 0), (17, 17, 99)), shape).astype(np.float32)
    for centre in ((-8, 0, 0), (8, 0, 29), (0, 8, 15)):
        grey -= mask_of(Solid.ball(centre, 4), shape)
    grey += np.random.default_rng(0).normal(0, 0.03, shape)
    limits = Limits(max_diameter=12)
    assert "2 cavities" in str(limits.judge(segment(grey)))
    assert limits.judge(segment(grey[6:24])).outcome == "pass"
    assert limits.judge(segment(grey, roi=np.s_[6:24, :, :])).outcome == "incomplete"
    assert "edge of the slices" in str(limits.judge(segment(grey[6:24, :, 8:])))


@pytest.mark.parametrize(("blur", "noise"), [(0.7, 0.1), (1.5, 0.05), (1, 0.2)])
def test_segment_finds_the_voids_that_it_vouches_for(blur, noise):
    rng = np.random.default_rng(0)
    centres = np.mgrid[20:120:16, 20:120:16].reshape(2, -1).T + rng.uniform(0, 1, (49, 2))
    y, x = (np.ogrid[:560, :560][axis] / 4 - 0.375 for axis in (0, 1))
    nearest = np.min([np.hypot(y - row, x - column) for row, column in centres], axis=0)

    def segmented(diameter):
        fine = (np.maximum(abs(x - 70), abs(y - 70)) < 64) & (nearest >= diameter / 2)
        image = ndimage.gaussian_filter(fine.reshape(140, 4, 140, 4).mean(axis=(1, 3)), blur)
        return segment(image + rng.normal(0, noise, image.shape))

    size = segmented(0).detectable_diameter_px
    assert len(segmented(size / 2).voids) < 0.9 * 49 <= len(segmented(size).voids)
