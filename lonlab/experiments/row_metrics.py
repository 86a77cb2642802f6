"""The metric columns of a sweep's row. All are computed from the trace, so a new metric needs no new search."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from lonlab.errors import LonlabError
from lonlab.experiments.cache.checksums import compute_checksum, compute_engine_checksum, compute_source_checksum
from lonlab.formats.parquet import load_trace
from lonlab.lon.mining import mine_trace
from lonlab.trace.hitting_times import compute_hitting_times
from lonlab.trace.run_records import UNKNOWN
from lonlab.trace.trace import Trace

Row = dict[str, object]
Metrics = Mapping[str, Callable[[Trace], object]]


@cache
def compute_metrics_checksum() -> str:
    """Return a checksum of the code that computes the standard metrics."""
    return compute_checksum(compute_engine_checksum(), compute_source_checksum(__file__))


def compute_standard_metrics(trace: Trace) -> Row:
    lon = mine_trace(trace)
    steps, evaluations = trace.by_run.steps, trace.by_run.evaluations
    return {
        **dict.fromkeys(("successes", "sinks", "vertices")),  # these columns come first
        **lon.metrics(),
        "optimum_strength": int(lon.strength[lon.optimal].max(initial=0)),
        "rival_strength": int(lon.strength[~lon.optimal].max(initial=0)),
        "largest_plateau": lon.largest_plateau,
        "mean_steps": float(steps.mean()),
        "mean_evaluations": np.nan if UNKNOWN in evaluations else float(evaluations.mean()),
        "mean_best_fitness": float(trace.best_fitness.mean()),
        "hits": None if trace.optimum is None else int(trace.succeeded.sum()),
        "total_runtime": _compute_total_runtime(trace),
    }


def _compute_total_runtime(trace: Trace) -> int | None:
    """Return the sum of the runs' evaluations, each counted up to its first hit of the optimum."""
    try:
        return int(compute_hitting_times(trace).evaluations.sum())
    except LonlabError:  # the optimum or the evaluation counts are unknown
        return None


def load_standard_metrics(path: Path, record: dict[str, Any]) -> Row:
    """Return the metrics in a stored file's `record`, or recompute them if the code for them has changed."""
    if record.get("metrics", {}).get("checksum") == compute_metrics_checksum():
        return {name: record["row"][name] for name in record["metrics"]["names"]}
    return compute_standard_metrics(load_trace(path))


def validate_metrics(metrics: Metrics | None) -> Metrics:
    if metrics is None:
        return {}
    if isinstance(metrics, Mapping) and all(isinstance(name, str) and callable(metrics[name]) for name in metrics):
        return metrics
    raise LonlabError(f"metrics must be a dict from column names to functions of a trace, not {metrics!r:.80}")


def add_user_metrics(row: Row, trace: Trace, metrics: Metrics) -> Row:
    """Return a copy of `row` with a column for each function in `metrics`."""
    if duplicates := [name for name in metrics if name in row]:
        raise LonlabError(f"metrics contains {duplicates[0]!r}, which is already a column; use another name")
    values = {name: function(trace) for name, function in metrics.items()}
    return row | {name: value.item() if isinstance(value, np.generic) else value for name, value in values.items()}
