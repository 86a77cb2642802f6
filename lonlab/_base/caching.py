"""A cached property that threads can compute for different instances at the same time."""

import functools
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

Value = TypeVar("Value")


class cached_property(functools.cached_property[Value]):
    """In Python 3.11 all instances share a lock, so one long computation blocks other workers. 3.12 has no lock."""

    def __init__(self, function: Callable[[Any], Value]) -> None:
        super().__init__(function)
        self.lock = nullcontext()
