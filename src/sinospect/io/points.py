"""A CSV of dots' centres."""

from pathlib import Path

import numpy as np

from sinospect.arrays import Floats
from sinospect.io.tables import number_in, read_table


def read_points(path: Path) -> Floats:
    """Return rows of (x, y, radius) in px. A radius that is not given is 0."""
    rows = [
        (number_in(row, "x", line), number_in(row, "y", line), number_in(row, "radius", line, 0.0))
        for line, row in read_table(path, ("x", "y"))
    ]
    return np.array(rows).reshape(-1, 3)
