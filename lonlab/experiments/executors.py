"""Run tasks on a user's executor: serialize them with their code, and stop them when the sweep ends."""

import io
import pickle
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import cloudpickle
from threadpoolctl import threadpool_limits

from lonlab._base.threads import map_in_threads
from lonlab.errors import LonlabError
from lonlab.experiments.cache.fingerprint import CachedFunction
from lonlab.experiments.cache.libraries import get_library_version
from lonlab.experiments.row_metrics import compute_metrics_checksum
from lonlab.experiments.task import Task

_POLL_INTERVAL_SECONDS = 1
_STOP_TIMEOUT_SECONDS = 3
_python_code_lock = threading.RLock()


class DaskClient(Protocol):
    def get_executor(self, **options: Any) -> Executor: ...


@dataclass(frozen=True)
class _FileEvent:
    """An event that the processes of one machine share. A multiprocessing.Event cannot be sent to a running pool."""

    path: Path

    def set(self) -> None:
        self.path.touch(exist_ok=False)

    def is_set(self) -> bool:
        return self.path.exists()


def require_executor(executor: object) -> None:
    if not (executor is None or hasattr(executor, "submit")) or isinstance(executor, type):
        raise LonlabError(f"executor must be a concurrent.futures.Executor or a Dask client, not {executor!r}")


def _create_executor_error(error: object) -> LonlabError:
    cause = str(error).strip().partition("\n")[0] or "its scheduler has closed, or its tasks were cancelled"
    return LonlabError(f"the executor stopped before the sweep was finished: {cause}")


class TaskExecutor(Executor):
    """Submits tasks to `executor`, and stops the unfinished ones on exit. Its own failures raise LonlabError."""

    def __init__(self, executor: Executor | DaskClient, user_modules: set[ModuleType]) -> None:
        self._user_modules = user_modules
        self._unfinished: set[Future] = set()
        self._stop_event: Any  # with the methods set and is_set
        event_name = f"lonlab-stop-{uuid.uuid4().hex}"
        if hasattr(executor, "get_executor"):
            from distributed import Event

            self._stop_event, executor = Event(event_name, executor), executor.get_executor(pure=False)
        elif isinstance(executor, ThreadPoolExecutor):
            self._stop_event = threading.Event()
        else:
            self._stop_event = _FileEvent(Path(tempfile.gettempdir(), event_name))
        self._executor = executor

    def submit(self, function: Callable[[partial], Any], task_call: partial) -> Future:  # type: ignore[override]
        task: Task = task_call.args[0]
        call = partial(function, task_call)
        if not isinstance(self._executor, ThreadPoolExecutor):
            try:
                payload = _serialize_call(call, self._user_modules)
            except Exception as error:  # unpicklable classes raise exceptions of any type
                raise LonlabError(
                    f"cannot send {task.search.name} on {task.instance.config} to another process: {error}. "
                    "Use threads, or create that object inside your function"
                ) from error
            call = partial(_run_serialized_call, payload, compute_metrics_checksum(), task.calls_python)
        try:
            future = self._executor.submit(_run_until_stopped, call, self._stop_event)
        except Exception as error:
            raise _create_executor_error(error) from error
        self._unfinished.add(future)
        future.add_done_callback(self._discard_finished)
        return future

    def _discard_finished(self, future: Future) -> None:
        if not future.cancelled():  # Dask reports a task as cancelled while it is still running
            self._unfinished.discard(future)

    def __exit__(self, _: object, error: BaseException | None, traceback: object) -> None:
        """Stop the tasks that have started, which Future.cancel does not do."""
        if self._unfinished:
            with suppress(Exception):  # a closed scheduler has no tasks, and its error would hide the original one
                self._stop_event.set()
            if isinstance(self._stop_event, _FileEvent):
                running = [future for future in self._unfinished.copy() if not future.cancelled()]
                if not wait(running, _STOP_TIMEOUT_SECONDS).not_done:
                    self._stop_event.path.unlink(missing_ok=True)
        if isinstance(error, BrokenExecutor | CancelledError) or type(error).__module__.startswith("distributed"):
            raise _create_executor_error(error) from error


def _run_until_stopped(call: Callable[[], object], stop_event: Any) -> object:
    """Return `call()`, or raise CancelledError soon after `stop_event` is set. This runs in a worker."""
    # Polling a Dask event is a request to the scheduler, so it starts only after the first interval.
    is_local = isinstance(stop_event, _FileEvent | threading.Event)
    next_poll = time.monotonic() + (0 if is_local else _POLL_INTERVAL_SECONDS)

    def poll_event() -> None:
        nonlocal next_poll
        if time.monotonic() >= next_poll:
            if stop_event.is_set():
                raise CancelledError
            next_poll = time.monotonic() + _POLL_INTERVAL_SECONDS

    poll_event()
    return map_in_threads(lambda _: call(), [None], 1, poll_event)[0]


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is CachedFunction and get_library_version(value.__module__) is None:
            return _create_cached_function, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _create_cached_function(function: Callable[..., object], parameters: dict[str, Any]) -> Callable[..., object]:
    return lru_cache(**parameters)(function)


def _serialize_call(call: Callable[[], object], user_modules: set[ModuleType]) -> bytes:
    """Pickle `user_modules` by value, because a worker may lack their files or have imported an earlier version."""
    with ExitStack() as stack:
        for module in user_modules:
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        _Pickler(buffer := io.BytesIO()).dump(call)
    return buffer.getvalue()


def _run_serialized_call(payload: bytes, code_checksum: str, calls_python: bool) -> object:
    if code_checksum != compute_metrics_checksum():
        raise LonlabError("a worker has another version of lonlab or NumPy; install the same versions on all machines")
    if not calls_python:
        return pickle.loads(payload)()
    with _python_code_lock:  # the threads of a Dask worker share the user's classes
        call = pickle.loads(payload)  # this loads the libraries that the user's code imports
        with threadpool_limits(1, "blas"):  # idle BLAS threads busy-wait on the other workers' cores
            return call()


@contextmanager
def connect_dask_client(address: str | None) -> Iterator[Any]:
    """Yield a client of the Dask scheduler at `address`, or None if `address` is None."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise LonlabError("a scheduler address requires Dask: pip install 'dask[distributed]'") from None
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise LonlabError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client
