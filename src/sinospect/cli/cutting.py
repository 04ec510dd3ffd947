"""The files of `sinospect grabcut`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import typer

from sinospect.arrays import Floats, Ints
from sinospect.classical.grabcut.grabcut import Cut, grabcut, prepared, stroke_labels
from sinospect.cli.numbers import numbers
from sinospect.errors import InputError, naming
from sinospect.io.pictures import open_image, read_mask, stored_window, write_picture
from sinospect.io.results import refuse_existing, result_folder
from sinospect.report.cut import cut_report

NAMES = ("mask.png", "scribbles.png", "report.html")
_STROKE_COLOURS = np.array([(0, 0, 0), (0, 255, 0), (255, 0, 0)], np.uint8)


@dataclass(frozen=True)
class Cutting:
    image: Path
    index: int | None
    window: str | None
    box: str | None
    scribbles: Path | None
    previous: Path | None

    def run(self, output: Path, overwrite: bool, interactive: bool, **settings: Any) -> None:
        refuse_existing(output, NAMES, overwrite)  # before the window opens, not after
        box = None if self.box is None else numbers(self.box, "--box", "X0,Y0,X1,Y1")
        with naming(self.image):
            window = stored_window(self.image)
            if self.window is not None:
                level, width = numbers(self.window, "--window", "LEVEL,WIDTH")
                window = level, width
            image = prepared(open_image(self.image, self.index, window), window)
        strokes, previous = np.zeros(image.shape[:2], np.uint8), None
        if self.scribbles:
            with naming(self.scribbles):
                strokes = stroke_labels(open_image(self.scribbles), strokes.shape)
        if self.previous:
            with naming(self.previous):
                previous = read_mask(self.previous)

        def cutter(box: Any, scribbles: Any, previous: Any) -> Cut:
            return grabcut(image, box, scribbles=scribbles, previous=previous, **settings)

        with naming(self.image):
            waits = interactive and not (box or self.scribbles or self.previous)
            cut = None if waits else cutter(box, strokes, previous)
        if cut and not interactive:
            self._save(output, window, overwrite, cut, strokes)
        else:
            self._edit(image, cut, strokes, cutter, partial(self._save, output, window, True))

    def _edit(
        self, image: Floats, first: Cut | None, strokes: Ints, cutter: Any, save: Callable[..., str]
    ) -> None:
        from matplotlib import pyplot

        from sinospect.report.editor import Drawing, Editor

        figure = pyplot.figure(f"sinospect: {self.image.name}", figsize=(8.5, 7))
        if figure.canvas.required_interactive_framework is None:
            pyplot.close(figure)
            raise InputError(
                f"{self.image}: --interactive needs a display, and Tk or Qt for Matplotlib; "
                "install one, or give --box and --scribbles"
            )
        start = Drawing(first.box if first else None, strokes, first)
        editor = Editor(figure, image, start, cutter, lambda now: save(now.cut, now.scribbles))
        pyplot.show()
        typer.echo(f"Closed. {editor.status.get_text()}")

    def _save(self, output: Path, window: Any, overwrite: bool, cut: Cut, strokes: Ints) -> str:
        inputs = [self.image, *filter(None, [self.scribbles])]
        with result_folder(output, NAMES, overwrite, inputs) as staging:
            write_picture(staging.folder / "mask.png", cut.mask * np.uint8(255))
            if strokes.any():
                write_picture(staging.folder / "scribbles.png", _STROKE_COLOURS[strokes])
            (staging.folder / "report.html").write_bytes(cut_report(self.image.name, cut))
            staging.result = {
                "command": "grabcut",
                "image": self.image,
                "slice": self.index,
                "window": window,
                "scribbles": self.scribbles,
                "previous": self.previous,
                **cut.settings,
            }
        typer.echo(message := f"The mask holds {cut.mask.sum():,} px. See {output / 'report.html'}")
        return message
