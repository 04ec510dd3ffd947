"""The report of `detect`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sinospect.defects import Defect, Trace
from sinospect.inspection.detect import Inspection
from sinospect.inspection.verdict import Verdict
from sinospect.report.decisions import decisions
from sinospect.report.page import render
from sinospect.report.panel import MOST_DEFECTS, Panel, crop_rays, draw, mark

MOST_DRAWN = 24


@dataclass(frozen=True, kw_only=True)
class ScanEntry:
    """What is kept of a scan once it has been inspected."""

    name: str
    defects: Sequence[Defect]
    settings: dict[str, Any]
    notes: Sequence[str]
    verdict: Verdict | None
    panel: Panel | None
    row: int | None

    @classmethod
    def of(
        cls,
        name: str,
        found: Inspection,
        notes: Sequence[str],
        verdict: Verdict | None,
        drawn: bool,
    ) -> "ScanEntry":
        panel, row = _panel(found) if drawn else (None, None)
        return cls(
            name=name,
            defects=found.defects,
            settings=found.settings,
            notes=notes,
            verdict=verdict,
            panel=panel,
            row=row if found.rows.count > 1 else None,
        )

    @property
    def record(self) -> dict[str, Any]:
        """What result.json says of the scan."""
        verdict = self.verdict and {
            "verdict": self.verdict.outcome,
            "reasons": self.verdict.reasons,
        }
        return self.settings | {"notes": self.notes} | (verdict or {})

    @property
    def voids(self) -> int:
        return sum(defect.kind == "void" for defect in self.defects)

    @property
    def inclusions(self) -> int:
        return len(self.defects) - self.voids

    @property
    def summary(self) -> str:
        """What was found, and what was decided on the way."""
        counts = ((self.voids, "void"), (self.inclusions, "inclusion"))
        found = " and ".join(f"{n} {kind}{'s' * (n > 1)}" for n, kind in counts if n)
        return "; ".join([found or "no defects", *decisions(self.settings, self.notes)])


def _panel(found: Inspection) -> tuple[Panel, int]:
    """Draw each defect where it is widest, on the row that shows the largest."""
    rows, marks = found.rows, []
    widest = [max(each, key=lambda s: s.defect.radius_px) for each in found.sections[:MOST_DEFECTS]]
    for row in {section.row for section in widest}:
        scan = rows[row]
        rays = crop_rays(scan.parallel, scan.parallel_geometry)
        for index, section in enumerate(widest):
            if section.row == row:
                trace = Trace.from_outline(section.defect.kind, section.outline, scan.geometry)
                marks.append(mark(index + 1, found.defects[index], trace, rays, section.defect))
    readable = [row for row in rows.used if row not in found.unread_rows]
    shown = widest[0].row if widest else readable[len(readable) // 2]
    scan, marks = rows[shown], sorted(marks, key=lambda each: each.number)
    parallel = scan.parallel, scan.parallel_geometry
    return draw(scan.integrals, scan.geometry, parallel, marks), shown


def scans_report(scans: Sequence[ScanEntry], failures: Sequence[str]) -> bytes:
    return render("scans.html", scans=scans, failures=failures)
