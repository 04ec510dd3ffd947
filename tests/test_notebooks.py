from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pytest

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("pipeline", "found"),
        ("own_scan", "counts 287."),
        ("ablation", "Markdown"),
        ("reference", "incomplete"),
    ],
)
def test_a_notebook_runs(name, printed, capsys):
    cells = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4).cells
    plt.switch_backend("agg")
    exec("\n".join(cell.source for cell in cells if cell.cell_type == "code"), {})
    plt.close("all")
    assert printed in capsys.readouterr().out
