"""Showing what a command is doing: a line for each step, and a live count of Spark's tasks on a terminal."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.sql import SparkSession
from rich.console import Console
from rich.text import Text

from spark_rotforest.core.errors import log

_HEARTBEAT_SECONDS = 30


class _Display(logging.Handler):
    def __init__(self, spark: SparkSession) -> None:
        super().__init__()
        self.console, self.stopped = Console(stderr=True, soft_wrap=True), threading.Event()
        self._tracker, self._started = spark.sparkContext.statusTracker(), time.monotonic()
        self._last_line = self._started

    def emit(self, record: logging.LogRecord) -> None:
        self._print(record.getMessage())

    def _print(self, message: str) -> None:
        self._last_line = time.monotonic()
        self.console.print(Text(f"[{self._last_line - self._started:5.1f} s] {message}", style="dim"))

    def _tasks(self) -> str:
        stages = [stage for stage in map(self._tracker.getStageInfo, self._tracker.getActiveStageIds()) if stage]
        done, total = sum(stage.numCompletedTasks for stage in stages), sum(stage.numTasks for stage in stages)
        return f"{done} of {total} Spark tasks done" if total else "working"

    def follow(self) -> None:
        with self.console.status("") as status:
            while not self.stopped.wait(0.5):
                waited = time.monotonic() - self._last_line
                if self.console.is_terminal:
                    status.update(f"{self._tasks()}, {waited:.0f} s")
                elif waited > _HEARTBEAT_SECONDS:
                    self._print(self._tasks())


@contextmanager
def showing_progress(spark: SparkSession) -> Iterator[None]:
    display, level = _Display(spark), log.level
    thread = threading.Thread(target=display.follow, daemon=True)
    log.addHandler(display)
    log.setLevel(logging.INFO)
    thread.start()
    try:
        yield
    finally:
        display.stopped.set()
        thread.join()
        log.removeHandler(display)
        log.setLevel(level)
