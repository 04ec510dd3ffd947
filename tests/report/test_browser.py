"""The report of a volume, in a real browser."""

import re
import shutil

import numpy as np
import pytest
from voxel_scenes import inspection

from sinospect import Limits
from sinospect.defects.region import Region
from sinospect.report.inspections import scan_summary, scans_report
from sinospect.report.summaries import facts
from sinospect.simulation.solids import Solid

LIMITS = Limits(max_diameter="20px")
FLAWS = [
    Solid("ellipsoid", (-8, -6, 30), (13, 11, 2)),
    Solid.ball((14, 12, 12), 5),
    Solid.ball((-4, 18, 40), 3),
]
COLUMN = "rows => rows.map(row => row.cells[{}].textContent)"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, tmp_path):
    page, faults = browser.new_page(viewport={"width": 1300, "height": 1900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda asked: asked.url.startswith("http") and faults.append(asked))

    def opened(found):
        summary = scan_summary("</script><b>part", found, (), LIMITS.judge(found), 1.0)
        (path := tmp_path / "report.html").write_bytes(scans_report([summary], [], facts(LIMITS)))
        assert path.stat().st_size < 5e6
        page.goto(path.as_uri())
        page.wait_for_selector(".part[data-ready]")
        return page

    yield opened
    assert not faults


def pixels(canvas):
    return canvas.evaluate("canvas => canvas.toDataURL()")


def grey_at(canvas, x, y):
    script = (
        "(c, [x, y]) => c.getContext('2d').getImageData(x * c.width, y * c.height, 1, 1).data[0]"
    )
    return canvas.evaluate(script, [x, y])


def test_choosing_sorting_filtering_turning_and_printing(show):
    page = show(inspection(FLAWS))
    rows = page.locator(".rows tr[data-id]")
    assert page.inner_text(".part h2") == "</script><b>part"
    assert page.inner_text(".verdict").endswith("is over 20 px (defect 1)")

    along_z, *_, turning = page.locator(".views canvas").all()
    width = along_z.bounding_box()["width"]
    along_z.click(position={"x": width * (0.5 + 14 / 60), "y": width * (0.5 - 12 / 60)})
    assert page.inner_text(".chosen").startswith("Defect 2: round void, enclosed")
    for closeup in page.locator(".closeups canvas").all():
        assert grey_at(closeup, 0.51, 0.51) < 60 < 180 < grey_at(closeup, 0.35, 0.51)
    assert "row 12" in page.inner_text(".trace figcaption")
    edges = page.get_attribute(".band", "d")[1:].split("M")
    low, high = (np.array([p.split(",")[0] for p in edge.split()], float) for edge in edges)
    angles = np.arange(24) * np.pi / 24
    np.testing.assert_allclose(
        (low + high) / 2, 32 + 14 * np.cos(angles) + 12 * np.sin(angles), atol=0.7
    )

    before = pixels(turning)
    turning.drag_to(along_z)
    page.evaluate("new Promise(requestAnimationFrame)")
    assert pixels(turning) != before

    page.click(".rows th:has-text('z (px)')")
    assert rows.evaluate_all(COLUMN.format(0)) == ["2", "1", "3"]
    page.select_option("[name=shape]", "round")
    page.fill("[name=extent]", "8")
    assert rows.evaluate_all(COLUMN.format(0)) == ["2"]
    assert len(re.findall(rb"/Type /Page\b", page.pdf())) == 1


def test_ten_thousand_defects_stay_within_reach(show):
    corners = np.mgrid[1:100:4, 24:104:4, 24:104:4].reshape(3, -1).T.tolist()
    pores = [Region(kind="void", corner=tuple(c), mask=np.ones((2, 2, 2), bool)) for c in corners]
    page = show(inspection(pores, rows=102, columns=128, rod_px=62))
    assert page.inner_text(".filters output") == "10000 of 10000 shown"
    assert page.locator(".rows tr").count() < 50
    page.eval_on_selector(".rows", "box => { box.scrollTop = box.scrollHeight; }")
    page.click(".rows tr[data-id='10000']")
    assert page.inner_text(".chosen").startswith("Defect 10000:")
    assert grey_at(page.locator(".closeups canvas").first, 0.5, 0.5) < 100


@pytest.mark.parametrize("flaws", [[], [Solid.ball((10, 5, 0), 6), Solid.ball((-12, 0, 0), 3)]])
def test_a_sinogram_is_drawn_as_one_slice(show, flaws):
    page = show(inspection(flaws, rows=1))
    assert page.locator(".slice polygon").count() == len(flaws)
    if flaws:
        page.click(".slice polygon[data-id='2']")
        assert page.inner_text(".chosen").startswith("Defect 2:")
    assert len(re.findall(rb"/Type /Page\b", page.pdf())) == 1
