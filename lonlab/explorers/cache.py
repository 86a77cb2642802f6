"""The cache of an explorer's step results, bounded in bytes."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import plotly.graph_objects as go
from cachetools import LRUCache

from lonlab._base.object_size import estimate_size
from lonlab.explorers.calls import evaluate_calls, is_deferred

MAX_CACHE_BYTES = 256 << 20


@dataclass(frozen=True)
class CacheEntry:
    value: object
    deferred: object  # the `Call` or dict of calls that the step returned; None if it returned `value` itself
    figure_json: str  # empty unless `value` is a figure
    token: object = field(default_factory=object)  # identifies this entry in the next step's key


class StepCache:
    """An LRU cache that also retains the latest entry of each step, whatever its size."""

    def __init__(self) -> None:
        self._entries: LRUCache[Hashable, tuple[CacheEntry, int]] = LRUCache(MAX_CACHE_BYTES, lambda pair: pair[1])
        self._latest: dict[Hashable, CacheEntry] = {}  # in step order

    def get_entry(self, key: Hashable, step_index: int, run_step: Callable[[], object]) -> CacheEntry:
        """Return the entry for `key`, and call `run_step` if there is none."""
        if key in self._latest:
            return self._latest[key]
        self._latest = dict(list(self._latest.items())[:step_index])
        if key in self._entries:
            entry = self._entries[key][0]
        else:
            entry, byte_count = _create_entry(run_step())
            if byte_count <= self._entries.maxsize:
                self._entries[key] = entry, byte_count
        self._latest[key] = entry
        return entry


def _create_entry(returned: object) -> tuple[CacheEntry, int]:
    """Return the entry for a step's return value, and its size in bytes."""
    value, deferred = evaluate_calls(returned), returned if is_deferred(returned) else None
    if not isinstance(value, go.Figure):
        return CacheEntry(value, deferred, ""), estimate_size((value, deferred))
    # Measuring the figure itself would take a deep copy, so it is assumed to be as large as its JSON.
    entry = CacheEntry(value, deferred, value.to_json())
    return entry, 2 * len(entry.figure_json) + estimate_size((getattr(value, "_lons", None), deferred))
