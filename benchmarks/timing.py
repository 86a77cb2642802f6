"""Measure wall time and peak memory."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median, median_low
from typing import Any


def measure_seconds(function: Callable[[], Any], repeats: int = 3) -> float:
    """Return the median wall time. If `repeats` exceeds 1, a warm-up call is excluded."""
    times = []
    for _ in range(repeats + (repeats > 1)):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return median(times[-repeats:])


def measure_alternately(*measurements: Callable[[], Any]) -> list[Any]:
    """Return each measurement's median result of three rounds, so that a change in the machine's speed affects all."""
    rounds = [[measure() for measure in measurements] for _ in range(3)]
    return [median_low(results) for results in zip(*rounds, strict=True)]


def measure_process(*arguments: object, **environment: str) -> tuple[float, float]:
    """Return the seconds and peak megabytes of a new Python process."""
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    child = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=os.environ | environment
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"{command} exited with wait status {status}")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def format_duration(duration: float) -> str:
    scale, unit = (1, "s") if duration >= 0.9995 else (1e3, "ms") if duration >= 1e-4 else (1e6, "µs")
    return f"{scale * duration:.3g} {unit}"
