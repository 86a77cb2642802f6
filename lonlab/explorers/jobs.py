"""Run a pipeline in a background thread, so that the notebook stays responsive and the work can be cancelled."""

import ctypes
import threading
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from lonlab._base.threads import StoppedError, redirect_progress, set_stop_flag
from lonlab.explorers.inputs import Choices
from lonlab.explorers.pipeline import Pipeline
from lonlab.explorers.pipeline_result import PipelineResult

_STOP_TIMEOUT_SECONDS = 1.0  # after this, a step that does not poll the stop flag gets a KeyboardInterrupt


class Job(threading.Thread):
    """The thread that computes one set of choices. It ends with a `result`, an `error`, or neither if cancelled."""

    def __init__(
        self,
        pipeline: Pipeline,
        choices: Choices,
        pipeline_lock: threading.Lock,
        on_progress: Callable[[int, int], None],
        on_finish: Callable[["Job"], None],
    ) -> None:
        super().__init__(name="lonlab explorer", daemon=True)
        self._pipeline, self._choices, self._pipeline_lock = pipeline, choices, pipeline_lock
        self._on_progress, self._on_finish = on_progress, on_finish
        self.result: PipelineResult | None = None
        self.error: Exception | None = None
        self.finished = threading.Event()
        self._is_active = True  # until it finishes, is superseded or is cancelled
        self._stop_flag = np.zeros(1, np.int64)
        self._dependencies: set[str] = set()  # the inputs that the current step depends on
        self._interrupt_lock, self._is_interruptible = threading.Lock(), False

    @property
    def is_cancelled(self) -> bool:
        return not self._is_active and self.result is None and self.error is None

    def mark_superseded(self, choices: Choices) -> None:
        """Stop after the current step if `choices` needs that step's value, and otherwise immediately."""
        self._is_active = False
        if any(self._choices[name] != choices[name] for name in self._dependencies):
            self._stop_flag[0] = 1

    def cancel(self) -> None:
        self._is_active, self._stop_flag[0] = False, 1
        timer = threading.Timer(_STOP_TIMEOUT_SECONDS, self._interrupt_step)
        timer.daemon = True
        timer.start()

    def run(self) -> None:
        set_stop_flag(self._stop_flag)
        try:
            # The lock serializes jobs, because users' steps need not be thread-safe.
            with suppress(StoppedError, KeyboardInterrupt), self._pipeline_lock, redirect_progress(self._on_progress):
                try:
                    self._is_interruptible = True
                    self.result = self._pipeline.run_steps(self._choices, self._begin_step)
                finally:
                    with self._interrupt_lock:
                        self._is_interruptible = False
        except Exception as error:
            self.error = error
        finally:
            self._is_active = False
            try:
                self._on_finish(self)
            finally:
                self.finished.set()

    def _begin_step(self, dependencies: set[str]) -> None:
        self._dependencies = dependencies
        if not self._is_active:
            raise StoppedError

    def _interrupt_step(self) -> None:
        with self._interrupt_lock:
            if self._is_interruptible and self.ident:
                self._is_interruptible = False
                thread_id, error_type = ctypes.c_ulong(self.ident), ctypes.py_object(KeyboardInterrupt)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread_id, error_type)
