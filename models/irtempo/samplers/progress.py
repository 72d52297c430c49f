"""One progress bar for every sampler, in a terminal and in Jupyter."""

import threading
import time
from collections import Counter
from contextlib import ExitStack
from datetime import timedelta
from types import TracebackType
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.progress import Progress as Bar

from irtempo._compiled.cache import watching

SECONDS_BETWEEN_LINES = 30
USUALLY_COMPILED = 15
"""How many functions a first fit by default has to compile."""


class Progress:
    """Shows the current stage, how far it has come and the time it has left. Threads may share one.

    Where the output is a file or a pipe, it prints each stage, and the time left every half minute.
    """

    def __init__(self, shown: bool = True) -> None:
        self._console = Console(stderr=True, quiet=not shown)
        self._notebook: Any = None
        self._shown_at = 0.0
        self._lock = threading.Lock()
        self._watching, self._description = ExitStack(), "Starting"
        self._rounds: Counter[str] = Counter()
        live = shown and self._console.is_terminal and not self._console.is_jupyter
        columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        self._bar = Bar(
            *columns,
            TextColumn("{task.fields[left]}"),
            TimeRemainingColumn(),
            console=self._console,
            disable=not live,
            transient=True,
            refresh_per_second=4,
        )
        self._task = self._bar.add_task("Starting", total=None, left="")

    def __enter__(self) -> Self:
        if self._console.is_jupyter and not self._console.quiet:
            from IPython.display import display

            # rich's own live display needs ipywidgets; updating a plain output does not.
            self._notebook = display({"text/plain": ""}, raw=True, display_id=True)
        self._bar.start()
        self._watching.enter_context(watching(self._compiling))
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._watching.close()
        if not self._bar.disable:
            self._bar.stop()
        if self._notebook is not None:
            self._notebook.update({"text/plain": ""}, raw=True)

    def stage(self, description: str, total: float | None = None) -> None:
        """Begin a stage of `total` steps, or of unknown length. A counted stage that recurs is numbered."""
        self._rounds[description] += total is not None
        if (count := self._rounds[description]) > 1:
            description = f"{description} (round {count})"
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(description, total=total, left="" if total is None else "left:")
        self._description = description
        self._announce(description)

    def advance(self, steps: float = 1) -> None:
        """Record finished steps."""
        self._bar.advance(self._task, steps)
        waited = time.monotonic() - self._shown_at
        if self._notebook is not None:
            if waited > 0.5:
                self._show_in_notebook()
        elif self._bar.disable and waited > SECONDS_BETWEEN_LINES:
            self._shown_at, task = time.monotonic(), self._bar.tasks[0]
            if task.total and task.completed and task.elapsed:
                left = timedelta(seconds=round(task.elapsed * (task.total / task.completed - 1)))
                self._console.print(f"  {task.percentage:.0f}%, {left} left", highlight=False)

    def _compiling(self, number: int | None) -> None:
        """Say so for as long as a function compiles, and then go back to the stage."""
        text = f"Compiling, only this once: part {number}"
        text += f" of about {USUALLY_COMPILED}" if number and number <= USUALLY_COMPILED else ""
        self._bar.update(self._task, description=text if number else self._description)
        if number or self._notebook is not None:
            self._announce(text)

    def _announce(self, description: str) -> None:
        if self._notebook is not None:
            self._show_in_notebook()
        elif self._bar.disable:
            self._shown_at = time.monotonic()
            self._console.print(f"{description} ...", highlight=False)

    def _show_in_notebook(self) -> None:
        with self._lock:
            self._shown_at = time.monotonic()
            self._notebook.update(self._bar.get_renderable().renderables[0])  # type: ignore[union-attr]
