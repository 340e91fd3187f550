"""Record which cell each execution came from, and the figures that it displayed.

`import judge` loads this module in IPython, so it imports nothing heavy.
"""

import json
import re
from functools import cache
from typing import Any

_MAX_FIGURE_CELLS = 50
_QUESTION_MARKER = re.compile(r"^# *question:.*", re.MULTILINE | re.IGNORECASE)
_JUDGE_USAGE = re.compile(r"^(?:import judge|from judge import .*|judge\.check\(.*\);?) *$", re.M)


class KernelHistory:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self._cell_ids: dict[str, str] = {}  # by source
        self._failed_sources: set[str] = set()
        self._interrupted_sources: set[str] = set()
        self._figures: dict[str, list[Any]] = {}  # by cell, from its latest execution
        self._cell_key = ""
        shell.events.register("pre_run_cell", self._start_cell)
        shell.events.register("post_run_cell", self._finish_cell)
        formatter = shell.display_formatter.mimebundle_formatter
        formatter.for_type("matplotlib.figure.Figure", self._record_figure)

    def _start_cell(self, info: Any) -> None:
        source = (info.raw_cell or "").strip()
        metadata = getattr(self.shell, "parent_header", {}).get("metadata", {})
        if cell_id := getattr(info, "cell_id", None) or metadata.get("colab", {}).get("cell_id"):
            self._cell_ids[source] = cell_id
        self._cell_key = cell_id or source.partition("\n")[0]
        self._figures.pop(self._cell_key, None)

    def _finish_cell(self, result: Any) -> None:
        if not (result and result.info):
            return
        source = (result.info.raw_cell or "").strip()
        self._failed_sources.discard(source)
        self._interrupted_sources.discard(source)
        if isinstance(result.error_in_exec, KeyboardInterrupt):
            self._interrupted_sources.add(source)
        elif not result.success:
            self._failed_sources.add(source)

    def _record_figure(self, figure: Any, **_: object) -> None:
        self._figures.setdefault(self._cell_key, []).append(figure)
        if len(self._figures) > _MAX_FIGURE_CELLS:
            del self._figures[next(iter(self._figures))]

    def get_figures(self) -> list[Any]:
        """Return the displayed figures, oldest first."""
        return [figure for figures in self._figures.values() for figure in figures]

    def encode_notebook(self, *, is_latest_only: bool = False) -> bytes:
        """Return the executed cells as a notebook, in execution order.

        When a cell has run again, only its latest execution marks a question. An earlier one is
        kept only if it succeeded and other code, which may depend on it, ran in between.
        """
        sources = [
            source
            for source in map(str.strip, self.shell.history_manager.input_hist_raw)
            if _JUDGE_USAGE.sub("", source).strip() and source not in self._interrupted_sources
        ]
        keys = list(map(self._get_cell_key, sources))
        latest_indices = {key: index for index, key in enumerate(keys)}
        cells = []
        for index, (key, source) in enumerate(zip(keys, sources, strict=True)):
            cell = {"cell_type": "code", "source": _JUDGE_USAGE.sub("", source)}
            if index == latest_indices[key]:
                cells.append(cell | {"id": self._cell_ids.get(source, "")})
            elif not (is_latest_only or source in self._failed_sources or keys[index + 1] == key):
                cells.append(cell | {"source": _QUESTION_MARKER.sub("", cell["source"])})
        return json.dumps({"cells": cells}).encode()

    def _get_cell_key(self, source: str) -> str:
        """Identify a cell by its id or, for a client that sends none, by its marker or source."""
        marker = _QUESTION_MARKER.search(source)
        return self._cell_ids.get(source) or (marker[0] if marker else source)


@cache
def get_history(shell: Any) -> KernelHistory:
    """Return the history of the IPython `shell`. The first call starts the recording."""
    return KernelHistory(shell)
