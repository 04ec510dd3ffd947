"""What is kept of one part once it has been judged: its words, its figures and its pictures."""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

from sinospect.defects.display import figures, length
from sinospect.defects.measured import Measured
from sinospect.inspection.verdict import Limits, Verdict
from sinospect.report.viewer import Viewer

if TYPE_CHECKING:  # `segment` does without the code for references
    from sinospect.report.differences import Differences


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Summary:
    """`decided` says how the input was read. `record` is what result.json says of the part."""

    name: str
    found: str
    measured: str
    decided: list[str]
    counts: dict[str, int]
    tiles: dict[str, str]
    verdict: Verdict | None
    record: dict[str, Any]
    viewer: Viewer | None
    differences: "Differences | None" = None

    @classmethod
    def of(
        cls,
        name: str,
        result: Measured,
        *,
        decided: list[str],
        settings: dict[str, Any],
        verdict: Verdict | None,
        viewer: Viewer | None,
    ) -> Self:
        return cls(
            name=name,
            found=result.found,
            measured=result.summary,
            decided=decided,
            counts=result.counts,
            tiles=_tiles(result),
            verdict=verdict,
            record=settings | result.totals | (verdict.record if verdict else {}),
            viewer=viewer,
        )

    @property
    def doubts(self) -> list[str]:
        return list(self.record["doubts"])

    @property
    def passed(self) -> bool:
        """Whether it passes, or has no limits to pass."""
        return not self.verdict or self.verdict.outcome == "pass"

    @property
    def outcome(self) -> str:
        """The verdict in a line, without the doubts."""
        if not self.verdict:
            return ""
        reasons = tuple(each for each in self.verdict.reasons if each not in self.doubts)
        return str(Verdict(self.verdict.outcome, reasons))

    def __str__(self) -> str:
        lines = [f"{self.name}: {'; '.join([self.found, *self.decided])}", self.measured]
        lines += [f"doubt: {each}" for each in self.doubts]
        return "\n  ".join(filter(None, [*lines, self.outcome]))


def _tiles(result: Measured) -> dict[str, str]:
    measures, detectable = result.measures, result.detectable_diameter_px
    extents, px_mm = measures.columns["extent_px"], measures.px_mm
    *_, size = measures.part.values()
    unit = "mm" if px_mm else "px"
    part = f"part's volume ({unit}³)" if measures.voxels.solid else f"part's area ({unit}²)"
    return {
        **{kind + "s" * (count != 1): f"{count:,}" for kind, count in result.counts.items()},
        "void fraction": f"{figures(100 * result.void_fraction)}%",
        "greatest extent": length(extents.max(), px_mm) if len(extents) else "–",
        "detectable void": length(detectable, px_mm) if detectable else "not known",
        part: f"{size:,.0f}" if size >= 100 else figures(size),
    }


def facts(limits: Limits, **own: object) -> dict[str, object]:
    """Return what a report says of the whole command."""
    given = (f"--{name.replace('_', '-')} {value}" for name, value in limits.given.items())
    date = datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z")
    return {"Date": date, **own, "Limits": ", ".join(given) or "none"}
