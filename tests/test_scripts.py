"""The scripts behind the manual's figures keep up with the package."""

import runpy
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[1] / "scripts"
WITH_A_PEER = {"compare_discorpy.py", "compare_rtk.py"}


@pytest.mark.parametrize("name", sorted({path.name for path in SCRIPTS.glob("*.py")} - WITH_A_PEER))
def test_a_script_finds_all_that_it_imports(name, monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    assert runpy.run_path(str(SCRIPTS / name))["__doc__"]
