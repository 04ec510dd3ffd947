"""From a volume's file to a folder of results."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from sinospect.cli.numbers import listed, numbers
from sinospect.errors import InputError, naming
from sinospect.io.results import Staging, result_folder
from sinospect.io.volumes import open_volume
from sinospect.parallel.spreading import cluster
from sinospect.volumes.volume import Volume, origin_of, span


@dataclass(frozen=True)
class VolumeJob:
    """The options that both commands share, as they were typed."""

    path: Path
    roi: str | None
    voxel_size: str | None
    shape: str | None
    dtype: str | None
    output: Path
    overwrite: bool
    scheduler: str | None

    @contextmanager
    def opened(self, names: list[str]) -> Iterator[tuple[Volume, dict[str, Any], Staging]]:
        """Yield the volume, the keywords that both functions take, and the place for results."""
        if self.path.is_dir() and self.path.resolve() == self.output.resolve():
            raise InputError(f"{self.path}: results would mix with the slices; choose another -o")
        with (
            result_folder(self.output, [*names, "report.html"], self.overwrite, [self.path]) as out,
            cluster(self.scheduler),
            naming(self.path),
        ):
            roi = size = shape = None
            if self.roi is not None:
                roi = tuple(listed(self.roi, "--roi", "Z0:Z1,Y0:Y1,X0:X1|Y0:Y1,X0:X1", span))
            if self.voxel_size is not None:
                size = numbers(self.voxel_size, "--voxel-size", "MM|Z,Y,X")
            if self.shape is not None:
                shape = listed(self.shape, "--shape", "Z,Y,X|Y,X", int)
            out.result = {"input": self.path, "origin": origin_of(roi)}
            volume = open_volume(self.path, shape, self.dtype, whole=True)
            yield volume, {"roi": roi, "voxel_mm": size}, out

    def finish(self, summary: str) -> None:
        typer.echo(f"{self.path}: {summary}")
        typer.echo(f"See {self.output / 'report.html'}")


def described(command: str, method: str, grey: Volume) -> dict[str, Any]:
    return {"command": command, "method": method, "shape": grey.shape, "voxel_mm": grey.voxel_mm}
