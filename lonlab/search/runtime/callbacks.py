"""Build the `Objective` of a problem, with the C callbacks through which kernels call its function."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from lonlab._base.threads import get_stop_flag, raise_if_stopped
from lonlab._jit.compilation import as_pointer, inline_subroutine, kernel
from lonlab._values.bits import count_words, format_bits, unpack_bits
from lonlab._values.fitness import MAX_EXACT_INTEGER, validate_fitness_values
from lonlab._values.ties import compute_optimum_threshold, get_sign
from lonlab.errors import LonlabError
from lonlab.landscape.blackbox import BlackBox, Problem, get_tolerance
from lonlab.landscape.mk_landscape import Landscape
from lonlab.landscape.quantization import MAX_SCORE
from lonlab.search.kernels.objective import MAX_INT64, NO_ROW, Objective, ObjectiveState
from lonlab.search.kernels.population import get_lane_bits
from lonlab.search.kernels.records import create_record

_NUMBER_TYPES = frozenset({float, int, np.float64, np.int64})
_MAX_BATCH_BITS, _MAX_BATCH_ROWS = 1 << 20, 8192
_BUFFERED_IMPROVEMENTS = 4096
_Callback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


def has_function(problem: Problem) -> bool:
    return isinstance(problem, BlackBox) and problem.table is None


def has_python_function(problem: Any) -> bool:
    return has_function(problem) and (problem.vectorized or not is_jitted(problem.function))


def get_target_fitness(problem: Problem, precision: float) -> float | None:
    """Return the worst fitness that counts as the optimum, or None if the optimum is unknown."""
    if problem.optimum is None:
        return None
    optimum = problem.optimum.fitness
    if problem.exact:
        return optimum
    return compute_optimum_threshold(
        optimum, problem.minimize, precision, rounded=problem.rounded_optimum, tolerance=get_tolerance(problem)
    )


def _set_precision(state: ObjectiveState, problem: Problem, precision: float) -> None:
    target = get_target_fitness(problem, precision)
    state.precision, state.target_score = precision, MAX_INT64 if target is None else problem.encode_fitness(target)


@contextmanager
def open_objective(problem: Problem, improvements: list[np.ndarray] | None = None) -> Iterator[Objective]:
    """Yield an objective for one thread. On exit, raise the exception that halted a kernel, if any.

    The improvements that kernels record are appended to `improvements`, in blocks of rows (run, evaluation, score).
    """
    n_bits, errors = problem.n_bits, list[BaseException]()
    row_count = min(max(1, _MAX_BATCH_BITS // n_bits), _MAX_BATCH_ROWS) if has_function(problem) else 0
    batch, values = np.zeros((row_count, count_words(n_bits)), np.uint64), np.zeros(row_count)
    state, buffer = create_record(ObjectiveState, failed_row=NO_ROW), np.empty((_BUFFERED_IMPROVEMENTS, 3), np.int64)
    _set_precision(state, problem, problem.precision)

    def flush_improvements(count: int, *unused: int) -> int:
        if improvements is not None:
            improvements.append(buffer[:count].copy())
        return 0

    flush_callback, function_callback = create_callback(flush_improvements, errors.append), None
    if isinstance(problem, BlackBox) and has_python_function(problem):
        function_callback = create_callback(_wrap_python_function(problem, batch, values, state), errors.append)
    elif isinstance(problem, BlackBox) and has_function(problem):
        function_callback = _wrap_numba_function(problem.function, n_bits, problem.minimize)
    forbidden_score = problem.forbidden_score if isinstance(problem, Landscape) else -MAX_SCORE
    objective = Objective(
        n_bits=n_bits,
        tables=problem.flat,
        lane_bits=get_lane_bits(problem),
        function=function_callback and function_callback.address,
        sign=float(get_sign(problem.minimize)),
        accepts_zero_residue=bool(problem.rounded_optimum and problem.optimum and problem.optimum.fitness == 0),
        forbidden_score=forbidden_score,
        has_exact_ties=not function_callback and forbidden_score == -MAX_SCORE,
        batch=batch,
        values=values,
        state=state,
        stop_flag=get_stop_flag(),
        improvements=buffer,
        flush_improvements=flush_callback.address,
    )
    try:
        yield objective
    finally:
        flush_improvements(state.improvement_count)
    if errors:
        raise errors[0]
    raise_if_stopped()
    if state.failed_row != NO_ROW:
        bits = unpack_bits(batch[state.failed_row], n_bits)
        problem.evaluate(bits)  # compiled code cannot return its exception, so this call raises it again
        raise LonlabError(
            f"function raised an exception or returned NaN for {format_bits(bits)}, but not on a second call"
        )


def create_callback(function: Callable[..., int], on_error: Callable[[BaseException], None]) -> Any:
    """Return a C function with an `address`. If `function` raises, it calls `on_error` and returns 0."""

    def call_function(first: int, second: int, third: int) -> int:
        try:
            return function(first, second, third)
        except BaseException as error:  # ctypes would discard it
            on_error(error)
            return 0

    callback: Any = _Callback(call_function)
    callback.address = ctypes.c_void_p.from_buffer_copy(callback).value
    return callback


def _wrap_python_function(
    box: BlackBox, batch: np.ndarray, values: np.ndarray, state: ObjectiveState
) -> Callable[[int, int, int], int]:
    function, n_bits, stop_flag, known_precision = box.function, box.n_bits, get_stop_flag().data, box.precision
    # The loop below runs for every evaluation, and is faster with a memoryview and float bounds.
    results, low, high = values.data, -float(MAX_EXACT_INTEGER), float(MAX_EXACT_INTEGER)

    def validate_values(returned: Any, first_row: int, count: int) -> np.ndarray:
        nonlocal known_precision
        fitness, precision = validate_fitness_values(
            returned, count, box.minimize, lambda row: format_bits(unpack_bits(batch[first_row + row], n_bits))
        )
        if precision > known_precision:
            _set_precision(state, box, known_precision := precision)
        return fitness

    def evaluate_batch(batch_address: int, count: int, values_address: int) -> int:
        rows = np.empty((count, n_bits), np.int64)  # a new array, because the function may keep or modify it
        _unpack_rows(batch, rows)
        if box.vectorized:
            values[:count] = validate_values(function(rows), 0, count)
            return count
        for row, bits in enumerate(rows):
            if stop_flag[0]:
                return row
            value = function(bits)
            is_valid = type(value) in _NUMBER_TYPES and low < value < high
            results[row] = value if is_valid else validate_values([value], row, 1)[0]
        return count

    return evaluate_batch


@inline_subroutine
def _unpack_row(words: np.ndarray, bits: np.ndarray) -> None:
    for word in range(len(words)):
        packed, unpacked = words[word], bits[64 * word :]
        for bit in range(min(64, len(unpacked))):
            unpacked[bit] = (packed >> np.uint64(bit)) & np.uint64(1)


@kernel
def _unpack_rows(words: np.ndarray, bits: np.ndarray) -> None:
    for row in range(len(bits)):
        _unpack_row(words[row], bits[row])


@lru_cache(maxsize=32)
def _wrap_numba_function(function: Any, n_bits: int, minimize: bool) -> Any:
    words, invalid_infinity = count_words(n_bits), -np.inf if minimize else np.inf

    def evaluate_batch(batch_address: int, count: int, values_address: int) -> int:
        batch = numba.carray(as_pointer(batch_address), (count, words), np.uint64)
        values = numba.carray(as_pointer(values_address), count, np.float64)
        bits = np.empty(n_bits, np.int64)
        for row in range(count):
            _unpack_row(batch[row], bits)
            try:
                value = function(bits)
            except Exception:
                return row
            values[row] = value
            is_rounded = isinstance(value, int) and np.int64(values[row]) != value
            if is_rounded or np.isnan(values[row]) or values[row] == invalid_infinity:
                return row
        return count

    try:
        return numba.cfunc("int64(int64, int64, int64)")(evaluate_batch)
    except numba.TypingError as error:
        raise LonlabError(
            f"the numba function {function.__name__} must accept one int64 array and return one number"
        ) from error
