"""The reference part: prepared once, and then compared with any number of scans."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sinospect.arrays import Mask
from sinospect.defects import DEFAULT_MIN_SCORE
from sinospect.defects.region import Findings, Region
from sinospect.detection.incomplete.directions import is_incomplete
from sinospect.errors import InputError, naming
from sinospect.inspection.methods import Method
from sinospect.inspection.reference import clearance
from sinospect.inspection.reference.comparison import Comparison
from sinospect.inspection.reference.excess import Excess
from sinospect.inspection.reference.frames import Beam, upright
from sinospect.inspection.reference.material import Material
from sinospect.inspection.reference.outlining import Outliner
from sinospect.inspection.reference.part_scan import Instrument, PartScan, cropped
from sinospect.inspection.reference.pose import Pose
from sinospect.inspection.reference.prediction import RayTable
from sinospect.inspection.reference.pursuit import Pursuit
from sinospect.inspection.reference.registration import Registration
from sinospect.inspection.reference.residual import Residual
from sinospect.inspection.reference.tolerance import Surfaces, surface_modes
from sinospect.inspection.result import Inspection
from sinospect.parallel.threads import thread_map
from sinospect.scans.opening import prepare_scan
from sinospect.scans.options import ScanOptions
from sinospect.tomography.geometry import Geometry
from sinospect.volumes.volume import Volume

DEFAULT_TOLERANCE_PX, MOST_TOLERANCE_PX = 1.0, 10.0
MOST_VALUES = 2**30
"""The most values in a reference or a part's scan, which are held in memory."""
_SLAB = 32
_LONGEST_STEP_PX = 12
"""The farthest that the part's rim may move from one of the reference's views to the next."""


class Reference:
    """The scan of a defect-free part, ready to inspect others against. It pickles.

    Args:
        scan: A full scan, as a sinogram (views, columns) or projections (views, rows, columns).
        angles: The angle of each view, in degrees.
        options: How it was taken: the fields of `ScanOptions`. Parts are taken to be scanned in
            the same way, in all that their own options leave open.

    Raises:
        InputError: The scan cannot be used, or has too few views to predict others from.

    Example:
        >>> import numpy as np, sinospect
        >>> y, x = np.ogrid[-63.5:64, -63.5:64]
        >>> good = (np.hypot(x, y) < 50) & (np.hypot(x + 20, y) > 10)
        >>> part = good & (np.hypot(x - 20, y + 10) > 5)
        >>> full, few = np.arange(360.0), np.arange(6) * 30.0
        >>> def scan(image, angles):
        ...     return sinospect.project(image, sinospect.ParallelBeam.from_degrees(angles, 128))
        >>> reference = sinospect.Reference(scan(good, full), full)
        >>> (pore,) = sinospect.detect(scan(part, few), few, reference=reference).defects
        >>> pore.kind, round(pore.x_px), round(pore.y_px), round(pore.radius_px)
        ('void', 20, 10, 5)
    """

    def __init__(self, scan: Any, angles: ArrayLike, **options: Any) -> None:
        settings = ScanOptions(**options)
        _check_size(scan, settings)
        prepared = prepare_scan(scan, angles, settings)
        used, geometry = prepared.used, cropped(prepared.geometry, prepared.used)
        slabs = (prepared.slab(used[k : k + _SLAB]) for k in range(0, len(used), _SLAB))
        slices = np.concatenate(list(thread_map(lambda job: job(), slabs)))
        self.material = material = Material.of(slices, prepared.grid)
        integrals = prepared.integrals(rows=slice(used.start, used.stop))
        self.instrument = Instrument.of(prepared, angles, integrals, np.shape(scan))
        self.doubts = tuple(f"of the reference: {doubt}" for doubt in prepared.doubts)
        self._corrections = tuple(f"of the reference: {each}" for each in prepared.corrections)
        self.unread_rows = prepared.unread_rows
        middle = tuple(material.inside[:, :2].mean(axis=0))
        outermost = np.concatenate([material.inside, material.points])[:, :2]
        radius = float(np.linalg.norm(outermost, axis=1).max()) + 4
        table = RayTable.of(
            upright(integrals, prepared.geometry, used.start), Beam.of(geometry), middle, radius
        )
        if table.step_rad * radius > _LONGEST_STEP_PX:
            raise InputError(
                f"its views are {np.rad2deg(table.step_rad):.2g}° apart, too far to predict others "
                f"from; give a reference with a view every {np.rad2deg(2 / radius):.2g}° or so"
            )
        self._registration, self._modes = Registration.of(table), surface_modes(material)

    def __repr__(self) -> str:
        return f"Reference({self.instrument.geometry})"

    def inspect(
        self,
        scan: Any,
        angles: ArrayLike,
        tolerance_px: float = DEFAULT_TOLERANCE_PX,
        min_score: float = DEFAULT_MIN_SCORE,
        **options: Any,
    ) -> Comparison:
        """Do what `sinospect.detect` does with a reference."""
        if not 0 <= tolerance_px <= MOST_TOLERANCE_PX:
            raise InputError(
                f"--tolerance lies between 0 and {MOST_TOLERANCE_PX:g} px, not {tolerance_px:g} px"
            )
        _check_size(scan, self.instrument.options)
        part = PartScan(scan, angles, self.instrument, options)
        part.corrections = self._corrections
        registered = self.register(part, tolerance_px)
        findings = self._findings(part, registered, tolerance_px, min_score)
        regions = tuple(region for region in findings.regions if region.score >= min_score)
        return Comparison(
            **vars(Inspection.of(replace(findings, regions=regions), part)),
            pose=registered.pose,
            tolerance_px=tolerance_px,
            residual=registered.residual,
            material=self.material,
        )

    def register(self, part: PartScan, tolerance_px: float = DEFAULT_TOLERANCE_PX) -> "Registered":
        """Find a part's pose, and subtract the rays that the reference has there."""
        geometry = cropped(part.geometry, part.used)
        rays, angles = part.upright(), geometry.angles_rad
        across = np.arange(geometry.columns) - geometry.center
        pose = self._registration.pose(rays, angles, across)
        predicted, known = self._registration.fine.predict(angles, across, pose)
        predicted, known = np.ascontiguousarray(predicted), known & part.measured
        clearance.check_likeness(rays, predicted, known, tolerance_px)
        beam = Beam.of(geometry)._replace(center=geometry.center + pose.center_px)
        climb = abs(pose.z) + np.hypot(pose.x, pose.y) * len(part.used) / 2 * beam.cone
        slip = float(climb * beam.cone * geometry.reach + tolerance_px / 2) if beam.cone else 0.0
        residual = Residual.of(rays, predicted, known, self.material.level, tolerance_px, slip)
        return Registered(pose, beam, residual)

    def _findings(
        self, part: PartScan, registered: "Registered", tolerance_px: float, min_score: float
    ) -> Findings:
        material, pose, residual = self.material, registered.pose, registered.residual
        points, known = pose.to_scan(material.inside), np.isfinite(residual.variance)
        points[:, 2] = points[:, 2].clip(0, len(material.slices) - 1)
        seen, doubts = clearance.sightings(known, registered.beam, points)
        if _is_complete(part.geometry) and known.mean() > 0.99:
            excess = Excess(part, residual, material, pose, tolerance_px)
            found, method = Method().inspect(excess, min_score), "reconstructed difference"
            regions = tuple(filter(excess.counts, found.regions))
            detectable = found.detectable_diameter_px
        else:
            surfaces = Surfaces.of(material, self._modes, pose, registered.beam, tolerance_px)
            attenuation = partial(material.at, pose=pose)
            pursuit = Pursuit(residual, surfaces, attenuation, points, material.grid.columns / 2)
            pursuit.run()
            regions, method = tuple(Outliner(pursuit, surfaces, material, pose).regions()), "rays"
            doubts += clearance.directions_doubts(registered.beam, len(regions))
            doubts += clearance.unexplained(pursuit, residual)
            some = points[seen][:: 1 + len(points) // 2**14]
            detectable = clearance.detectable_diameter(pursuit, some, material.about(some, pose))
        shape = material.slices.shape
        return Findings(
            regions=regions,
            part=Volume(shape=shape, dtype=np.dtype(bool), page=partial(self._part, pose, regions)),
            slices=Volume(shape=shape, dtype=np.dtype("f"), page=partial(material.page, pose)),
            doubts=(*self.doubts, *doubts),
            detectable_diameter_px=detectable,
            unread_rows=self.unread_rows,
            details={"method": f"reference, by {method}"},
        )

    def _part(self, pose: Pose, regions: tuple[Region, ...], z: int) -> Mask:
        part = self.material.page(pose, z) > self.material.level / 2
        for region in regions:
            (first, top, left), (depth, height, width) = region.corner, region.mask.shape
            if first <= z < first + depth:
                part[top : top + height, left : left + width] |= region.mask[z - first]
        return part


def compare(
    scan: Any,
    angles: ArrayLike,
    reference: Any,
    reference_angles: ArrayLike | None,
    tolerance_px: float | None,
    min_score: float,
    options: dict[str, Any],
) -> Comparison:
    """Inspect a scan against a `Reference`, or against a scan that was taken in the same way."""
    if not isinstance(reference, Reference):
        if reference_angles is None and np.shape(angles) != (len(reference),):
            raise InputError("the reference has other views than the scan; give reference_angles")
        with naming("the reference"):
            given = angles if reference_angles is None else reference_angles
            reference = Reference(reference, given, **options)
    elif reference_angles is not None:
        raise InputError("a prepared Reference has its angles; leave out reference_angles")
    tolerance_px = DEFAULT_TOLERANCE_PX if tolerance_px is None else tolerance_px
    return reference.inspect(scan, angles, tolerance_px, min_score, **options)


@dataclass(frozen=True, eq=False, repr=False)
class Registered:
    pose: Pose
    beam: Beam
    residual: Residual


def _is_complete(geometry: Geometry) -> bool:
    """Say whether the views are enough to reconstruct a difference without streaks."""
    return geometry.views >= 0.4 * geometry.columns and not is_incomplete(geometry)


def _check_size(scan: Any, options: ScanOptions) -> None:
    shape = np.shape(scan)
    values = np.prod(shape, dtype=float) / options.binning ** (len(shape) - 1)
    if len(shape) == 3 and options.rows:
        rows = shape[2 if options.horizontal_axis else 1]
        values *= len(range(rows)[options.rows]) / rows
    if values > MOST_VALUES:
        raise InputError(
            f"the shape {shape} is over the limit of {MOST_VALUES:,} values for inspection against "
            "a reference; add --bin or --rows"
        )
