"""The report of `sinospect grabcut`."""

from sinospect.classical.grabcut.box import Box
from sinospect.classical.grabcut.grabcut import Cut
from sinospect.report.canvas import GREEN, RED, YELLOW, Canvas
from sinospect.report.study import StudyResult, study_report


def cut_report(name: str, cut: Cut) -> bytes:
    shape, whole, window = cut.mask.shape, Canvas(cut.image), (slice(None), slice(None))
    whole.border(cut.marker, GREEN)
    if cut.box:
        whole.border(inside := cut.box.mask(shape), YELLOW)
        window = Box.around(cut.mask | inside).grown(0.1, shape).window
    close = Canvas(cut.image[window])
    close.border(cut.mask[window], RED)
    figures = whole.figure("The marker (green) and the box") + close.figure("The mask")
    page = StudyResult(metrics={}, tables={"Settings": [cut.settings]}, plots={"Result": figures})
    return study_report(f"Object in {name}", page, "")
