"""The window of `sinospect grabcut --interactive`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from matplotlib.backend_bases import MouseButton
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.widgets import Button, RadioButtons

from sinospect.arrays import Floats, Ints, Mask
from sinospect.classical.grabcut.box import Box
from sinospect.classical.grabcut.grabcut import Cut
from sinospect.classical.grabcut.grid import BACKGROUND, FOREGROUND
from sinospect.errors import InputError
from sinospect.report.canvas import GREEN, RED, YELLOW
from sinospect.report.contours import frame, outline, show

TOOLS = {"Box": 0, "Foreground": FOREGROUND, "Background": BACKGROUND}
_STROKE_COLOURS = (255 * to_rgba_array(["none", GREEN, RED])).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Drawing:
    box: Box | None
    scribbles: Ints
    cut: Cut | None = None


Cutter = Callable[[Box | None, Ints, Mask | None], Cut]
"""Cuts, given the box, the scribbles and the mask to refine."""


class Editor:
    """Cuts again after each drag. `save` is called with the drawing that is on show."""

    def __init__(
        self,
        figure: Figure,
        image: Floats,
        start: Drawing,
        cutter: Cutter,
        save: Callable[[Drawing], str],
    ) -> None:
        self.figure, self.history, self._cutter, self._save = figure, [start], cutter, save
        self.axes = figure.add_axes((0.01, 0.07, 0.77, 0.92))
        show(self.axes, image)
        self.axes.set_autoscale_on(False)
        self.tools = RadioButtons(figure.add_axes((0.79, 0.72, 0.2, 0.2)), list(TOOLS))
        self.undo_button = Button(figure.add_axes((0.79, 0.6, 0.2, 0.07)), "Undo")
        self.save_button = Button(figure.add_axes((0.79, 0.5, 0.2, 0.07)), "Save")
        self.undo_button.on_clicked(lambda _: self.undo())
        self.save_button.on_clicked(lambda _: self.save())
        self.status = figure.text(0.02, 0.01, "", wrap=True, parse_math=False)
        (self._trail,) = self.axes.plot([], [], linewidth=2)
        self._path: list[tuple[int, int]] = []
        self._drawn: list[Any] = []
        figure.canvas.mpl_connect("button_press_event", self._press)
        figure.canvas.mpl_connect("motion_notify_event", self._move)
        figure.canvas.mpl_connect("button_release_event", self._release)
        self._redraw("Drag a box around the object, then paint over any mistakes.")

    @property
    def drawing(self) -> Drawing:
        return self.history[-1]

    @property
    def _tool(self) -> int:
        return TOOLS[self.tools.value_selected]

    def undo(self) -> None:
        del self.history[max(1, len(self.history) - 1) :]
        self._redraw("Undone.")

    def save(self) -> None:
        try:
            message = self._save(self.drawing) if self.drawing.cut else "Nothing to save yet."
        except (InputError, OSError) as error:
            message = f"Not saved: {error}"
        self._redraw(message)

    def _pixel(self, event: Any) -> tuple[int, int]:
        """Return the pixel under the mouse, or the nearest if it has left the image."""
        at = self.axes.transData.inverted().transform((event.x, event.y))
        x, y = np.clip(np.rint(at), 0, np.subtract(self.drawing.scribbles.shape[::-1], 1))
        return int(x), int(y)

    def _press(self, event: Any) -> None:
        zooming = self.figure.canvas.widgetlock.locked()
        if event.inaxes is self.axes and event.button == MouseButton.LEFT and not zooming:
            self._path = [self._pixel(event)]

    def _move(self, event: Any) -> None:
        if self._path:
            self._path.append(self._pixel(event))
            (x0, y0), (x1, y1) = self._path[0], self._path[-1]
            corners = [(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)]
            self._trail.set_data(*np.transpose(self._path if self._tool else corners))
            self._trail.set_color((YELLOW, GREEN, RED)[self._tool])
            self.figure.canvas.draw_idle()

    def _release(self, event: Any) -> None:
        if not self._path:
            return
        path = np.array([*self._path, self._pixel(event)], np.int32)
        self._path, now = [], self.drawing
        if self._tool:
            width = max(1, round(np.ptp(self.axes.get_xlim()) / 150))
            painted = cv2.polylines(now.scribbles.copy(), [path], False, (self._tool,), width)
            changed, previous = replace(now, scribbles=painted), now.cut.mask if now.cut else None
        else:
            (x0, y0), (x1, y1) = np.sort(path[[0, -1]], axis=0).tolist()
            changed, previous = replace(now, box=Box(x0, y0, x1 + 1, y1 + 1)), None
        try:
            cut = self._cutter(changed.box, changed.scribbles, previous)
        except InputError as error:
            self._redraw(f"Not applied: {error}")
        else:
            self.history.append(replace(changed, cut=cut))
            self._redraw(f"The mask holds {cut.mask.sum():,} px. Not saved yet.")

    def _redraw(self, message: str) -> None:
        for artist in self._drawn:
            artist.remove()
        now = self.drawing
        self._drawn = [self.axes.imshow(_STROKE_COLOURS[now.scribbles])]
        if now.box:
            self._drawn.append(frame(self.axes, now.box))
        if now.cut:
            self._drawn.append(outline(self.axes, now.cut.mask, "cyan"))
        self._trail.set_data([], [])
        self.status.set_text(message)
        self.figure.canvas.draw_idle()
