"""Print the peak resident memory of `detect` on a cone-beam scan of 1,000 x 1024² counts (Linux).

It needs 11 GB of temporary disk space: python scripts/cone_memory.py [options for detect]
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile

from sinospect.simulation.solids import Solid, project_solids
from sinospect.tomography.cone import ConeBeam

VIEWS, SIZE, SOURCE, PHOTONS, MU = 1000, 1024, 3200, 30_000, 0.002


def projections():
    """Yield the counts behind a rod with 20 pores. A few frames of noise serve every view."""
    rng, geometry = np.random.default_rng(0), ConeBeam.evenly(VIEWS, SIZE, SIZE, SOURCE)
    solids = [(Solid("cylinder", (10, 0, SIZE / 2), (420, 420, 2 * SIZE)), MU)]
    for z in np.linspace(100, 920, 20):
        solids.append((Solid.ball((*rng.uniform(-250, 250, 2), z), rng.uniform(4, 12)), -MU))
    noise = rng.standard_normal(4 * SIZE**2, np.float32)
    for view in range(VIEWS):
        mean = PHOTONS * np.exp(-project_solids(solids, geometry.select([view]), SIZE)[0])
        scatter = noise[rng.integers(3 * SIZE**2) :][: SIZE**2].reshape(SIZE, SIZE)
        yield (mean + np.sqrt(mean) * scatter).astype(np.uint16)


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scan.tif")
        tifffile.imwrite(path, projections(), shape=(VIEWS, SIZE, SIZE), dtype="u2", bigtiff=True)
        line = [sys.executable, "-m", "sinospect", "detect", path, "--angles", "0:360"]
        line += ["--pixel-size", "0.2", "--source-axis", str(SOURCE / 10)]
        line += ["--source-detector", str(SOURCE / 5), "-o", f"{folder}/result", *sys.argv[1:]]
        _, status, usage = os.wait4(os.posix_spawn(line[0], line, os.environ), 0)
        if status:
            sys.exit("detect failed")
        size, peak = path.stat().st_size / 1e9, usage.ru_maxrss * 1024 / 1e9
        print(f"{peak:.2f} GB at most, on {size:.2f} GB, in {usage.ru_utime:.0f} s of CPU")


if __name__ == "__main__":
    main()
