import json

import cv2
import numpy as np
import pytest
from scipy import ndimage
from scipy.interpolate import RectBivariateSpline
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

import sinospect
from sinospect.classical.distortion import dots as dots_module
from sinospect.classical.distortion.calibrate import rms
from sinospect.classical.distortion.calibration import Calibration
from sinospect.classical.distortion.dots import find_dots
from sinospect.classical.distortion.lattice import as_xy, index_grid, neighbours
from sinospect.classical.distortion.svr import mixed_kernel
from sinospect.classical.distortion.warps import Polynomial
from sinospect.errors import InputError
from sinospect.experiments.studies.dot_plates import grid_error, second_plate
from sinospect.simulation.plates import Intensifier, Plate

SMALL = Intensifier(size=320, bump_px=1.5, bump_sigma_px=40)


def cells_within(reach):
    axis = np.arange(-reach, reach + 1)
    return (axis + 1j * axis[:, None]).ravel()


@pytest.fixture(scope="module")
def seen():
    return SMALL.seen()


@pytest.fixture(scope="module")
def small(seen):
    image = Plate(pitch_px=20).image(seen, np.random.default_rng(0))
    return image, sinospect.calibrate(image, method="spline")


def test_the_default_corrects_a_second_plate_to_a_tenth_of_a_pixel():
    rng, seen = np.random.default_rng(5), Intensifier().seen()
    result = sinospect.calibrate(Plate().image(seen, rng))
    paper = sinospect.calibrate(as_xy(result.dots.points), method="svr", shape=seen.shape)
    other = second_plate(Plate(), seen, rng)
    errors = {
        name: grid_error(fit.calibration.correct_points(as_xy(other.points)), other.cells)
        for name, fit in (result.fits | paper.fits).items()
    }
    assert errors[result.method] < 0.05
    assert errors["svr"] < 0.1 < errors["polynomial"]
    assert rms(result.fits[result.method].held_out) == min(
        rms(fit.held_out) for fit in result.fits.values()
    )


@pytest.mark.parametrize("dark", [False, True])
@pytest.mark.parametrize(("pitch", "turn"), [(10, 0), (22, 38), (30, -12)])
def test_dots_are_centred_and_counted_from_the_large_hole(seen, dark, pitch, turn):
    rng, plate = (
        np.random.default_rng(pitch),
        Plate(pitch_px=pitch, rotation_deg=turn, shift_px=21j),
    )
    image = plate.image(seen, rng)
    image = (1.5 - image if dark else image) * np.linspace(0.5, 1, 320)
    for spot in rng.integers(0, 120, (4, 2)).tolist():
        cv2.circle(image, spot, 7, 0.4, -1)
    result = sinospect.calibrate(image, method="polynomial")
    true = SMALL.distort(SMALL.middle + plate.shift_px + plate.step * result.dots.cells)
    assert result.large_hole
    assert len(true) > 0.7 * np.pi * (150 / pitch) ** 2
    assert rms(true - result.dots.points) < 0.1


@pytest.mark.parametrize("seed", range(8))
def test_indexing_survives_turns_gaps_strays_and_strong_distortion(seed):
    rng, cells = np.random.default_rng(seed), cells_within(14)
    cells = cells[(np.abs(cells) <= 14) & (rng.random(len(cells)) > 0.15) & (cells.real != 6)]
    bent = 1 + complex(rng.uniform(-0.12, 0.3), 0.1) * np.abs(cells / 14) ** 2
    points = 20 * cells * bent * np.exp(1j * rng.uniform(-0.6, 0.6))
    strays = rng.uniform(-250, 250, (20, 2)) @ [1, 1j]
    members, found = index_grid(np.concatenate([points, strays]))
    real = members < len(cells)
    assert real.sum() > 0.97 * len(cells)
    assert len(set(found[real] - cells[members[real]])) == 1


def test_the_nearest_neighbours_are_exact():
    points = np.random.default_rng(0).uniform(0, 1000, (700, 2)) @ [1, 1j]
    expected = np.argsort(np.abs(points[:, None] - points))[:, 1:9]
    np.testing.assert_array_equal(neighbours(points, 8), expected)


@pytest.mark.parametrize("blur", [0, 3])
def test_noise_is_no_grid(blur):
    noise = ndimage.gaussian_filter(np.random.default_rng(blur).random((300, 300)), blur)
    with pytest.raises(InputError, match="no grid"):
        find_dots(noise)


def test_the_mixed_kernel_matches_scikit_learn():
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, 9, 2))
    expected = 0.3 * polynomial_kernel(a, b, 3, 0.5, 0.5) + 0.7 * rbf_kernel(a, b, 2.0)
    np.testing.assert_allclose(mixed_kernel(a @ [1, 1j], b @ [1, 1j], 0.5, 3, 0.3), expected)


def test_the_polynomial_is_exact_up_to_its_order():
    points = cells_within(4) / 4
    quartic = Polynomial(points, points**3 * points.conj() + 1j).warp
    assert quartic(np.array([2j]))[0] == pytest.approx(-16 + 1j)
    assert rms(Polynomial(points, points**5).warp(points) - points**5) > 0.1


@pytest.mark.parametrize("reach", [3, 5, 10])
def test_a_turned_perfect_grid_needs_no_correction_and_a_misplaced_dot_is_left_out(reach):
    points = 200 + 180j + 12 * np.exp(0.1j) * cells_within(reach)
    points[9] += 1.5
    result = sinospect.calibrate(as_xy(points), method="spline", shape=(361, 401))
    assert result.step == pytest.approx(12 * np.exp(0.1j))
    assert result.outliers.tolist() == [points[9]]
    assert np.abs(result.calibration.shifts).max() < 1e-6


def test_a_speck_beyond_the_grid_does_not_bend_the_correction():
    points = 100 + 100j + 12 * np.append(cells_within(4), 7.15 + 0.1j)
    result = sinospect.calibrate(as_xy(points), shape=(201, 201))
    assert result.outliers.tolist() == [points[-1]]
    assert np.abs(result.calibration.shifts).max() < 1e-6


@pytest.mark.parametrize("side", [4, 7, 16, 20])
def test_the_default_is_true_between_the_dots(side):
    def through_the_lens(count):
        axis = np.linspace(-110, 110, count)
        cells = (axis + 1j * axis[:, None]).ravel()
        return as_xy(Intensifier(size=320, bump_px=0).distort(SMALL.middle + cells)), cells

    noise = np.random.default_rng(side).normal(0, 0.02, (side**2, 2))
    result = sinospect.calibrate(through_the_lens(side)[0] + noise, shape=(320, 320))
    points, cells = through_the_lens(23)
    assert grid_error(result.calibration.correct_points(points), cells) < 0.2 / side


@pytest.mark.parametrize(
    "change",
    [np.rot90, np.fliplr, np.transpose, lambda image: 9e4 - 3e4 * image.astype(float)],
)
def test_turning_mirroring_or_rescaling_the_plate_moves_the_correction_alike(small, change):
    image, result = small
    ramps = np.indices(image.shape).astype(np.float32)
    moved = sinospect.calibrate(change(image), method="spline")
    inner = np.s_[60:-60, 60:-60]
    for ramp in ramps:
        expected = change(sinospect.undistort(ramp, result))
        scale = np.ptp(change(ramp)) / np.ptp(ramp)
        assert np.abs(sinospect.undistort(change(ramp), moved) - expected)[inner].max() < scale / 20


def test_searching_in_bands_finds_the_same_dots(small, monkeypatch):
    whole = find_dots(small[0])
    monkeypatch.setattr(dots_module, "_BAND_PX", 1)
    np.testing.assert_allclose(find_dots(small[0]).points, whole.points, atol=1e-3)


def test_the_mesh_is_interpolated_as_scipy_does():
    shifts, shape = np.random.default_rng(0).normal(0, 2, (2, 4, 9)), (30, 50)
    parts = {"covered": np.zeros((3, 2)), "pitch_px": 5, "method": "spline"}
    columns, _ = Calibration(shape=shape, shifts=shifts, **parts).source_map()
    spline = RectBivariateSpline(np.linspace(0, 29, 4), np.linspace(0, 49, 9), shifts[0])
    np.testing.assert_allclose(columns - range(50), spline(range(30), range(50)), atol=1e-4)


def test_the_correction_levels_off_beyond_the_dots():
    cells = cells_within(4)
    points = 500 + 500j + 20 * cells * (1 + 0.002 * np.abs(cells) ** 2)
    result = sinospect.calibrate(as_xy(points), method="polynomial", shape=(1000, 1000))
    # Left to itself, the cubic would reach 1,700 px in the corners.
    assert np.hypot(*result.calibration.shifts).max() < 10
    assert result.settings["covered"] < 0.04


def test_the_corrected_plate_is_a_square_grid(small):
    image, result = small
    dots = find_dots(sinospect.undistort(image, result))
    assert grid_error(as_xy(dots.points), dots.cells) < 0.06


@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "i2", "i4", "f4", "f8"])
def test_undistort_keeps_the_type_and_samples_where_the_map_says(small, dtype):
    rows, columns = np.indices((320, 320))
    ramps = np.stack([columns * 0.75, rows * 0.75]).astype(dtype)
    corrected = sinospect.undistort(ramps, small[1].calibration)
    assert corrected.dtype == ramps.dtype
    expected = 0.75 * np.stack(small[1].calibration.source_map())
    assert np.abs(corrected - expected)[:, 20:-20, 20:-20].max() < (0.1 if "f" in dtype else 1.4)


def test_a_saved_calibration_gives_the_same_map(small, tmp_path):
    calibration, path = small[1].calibration, tmp_path / "calibration.json"
    calibration.save(path)
    np.testing.assert_allclose(
        Calibration.load(path).source_map(), calibration.source_map(), atol=1e-3
    )
    content = json.loads(path.read_text())
    for change, word in (({"version": 9}, "version 9"), ({"shifts": [1]}, "damaged")):
        path.write_text(json.dumps(content | change))
        with pytest.raises(InputError, match=word):
            Calibration.load(path)


def test_every_bead_of_the_measured_c_arm_plate_is_found(measured):
    image = cv2.imread(str(measured / "grids/carm_beads.jpg"))
    cells = sinospect.calibrate(image, method="polynomial").dots.cells
    assert (len(cells), np.ptp(cells.real), np.ptp(cells.imag)) == (25, 4, 4)
