"""Record the figures that top-level code draws, and close them as the inline backend does."""

import functools
import io
import sys
from typing import Any

from sandbox.wire.session_messages import START, Position

MAX_FIGURES = 10  # for each range; the latest are kept
_MAX_PNG_PIXELS = 1200  # on the longer side


class FigureRecorder:
    def __init__(self, ranges: list[tuple[Position, Position]]) -> None:
        self.position = START  # of the running statement
        self._figures: dict[tuple[Position, Position], list[Any]] = {key: [] for key in ranges}
        self._open_figures: list[Any] = []
        self._pyplot: Any = None

    def attach_to_pyplot(self) -> None:
        """Wrap `show` and `close`, once pyplot has been imported."""
        if self._pyplot or not (pyplot := sys.modules.get("matplotlib.pyplot")):
            return
        self._pyplot, original_close = pyplot, pyplot.close

        @functools.wraps(original_close)
        def close(*args: Any, **kwargs: Any) -> None:
            self.record_open_figures()
            original_close(*args, **kwargs)

        @functools.wraps(pyplot.show)
        def show(*args: Any, **kwargs: Any) -> None:
            close("all")

        vars(pyplot).update(close=close, show=show)

    def record_open_figures(self) -> None:
        """Record the new figures, and the current one, which the statement may have changed."""
        self.attach_to_pyplot()
        if self._pyplot:
            managers = sys.modules["matplotlib._pylab_helpers"].Gcf.get_all_fig_managers()
            figures = [manager.canvas.figure for manager in managers]
            for figure in figures:
                if figure is figures[-1] or figure not in self._open_figures:
                    self.record_figure(figure)
            self._open_figures = figures

    def record_figure(self, value: Any) -> None:
        """Record `value` if it is a figure."""
        module = sys.modules.get("matplotlib.figure")
        if module and isinstance(value, module.Figure):
            for (start, end), figures in self._figures.items():
                if start < self.position <= end and value not in figures:
                    figures.append(value)
                    del figures[:-MAX_FIGURES]

    def close_figures(self) -> None:
        if self._pyplot and self._pyplot.get_fignums():
            self._pyplot.close("all")

    def get_figures(self, figure_range: tuple[Position, Position]) -> list[Any]:
        """Return the figures of `figure_range`, without those that have no axes."""
        return [figure for figure in self._figures[figure_range] if figure.axes]


def render_png(figure: Any) -> bytes:
    stream = io.BytesIO()
    dpi = min(100, _MAX_PNG_PIXELS / max(figure.get_size_inches()))
    figure.savefig(stream, format="png", dpi=dpi, bbox_inches="tight", metadata={"Software": None})
    return stream.getvalue()
