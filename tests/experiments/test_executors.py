import importlib
import os
import signal
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits
from user_code import CELL, run_cell

import lonlab
from lonlab import LonlabError
from lonlab.experiments import executors


def run_user_sweep(user, **options):
    searches = [user.Walk(), user.Walk(0.5, max_evaluations=20), lonlab.ILS(2, 5)]
    problems = {"box": user.box, "nk": lonlab.nk_landscape(12, 2)}
    return lonlab.sweep(searches, problems, runs=4, metrics={"visits": lambda trace: len(trace.node)}, **options)


@pytest.fixture(scope="module")
def process_pool():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield pool


@pytest.fixture
def cluster(request):
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    thread_count = getattr(request, "param", 2)
    with distributed.LocalCluster(n_workers=1, threads_per_worker=thread_count, **loopback) as cluster:
        yield cluster


def test_threads_and_processes_give_equal_rows_for_a_notebook_search(process_pool):
    user = run_cell()
    expected = run_user_sweep(user)
    pd.testing.assert_frame_equal(run_user_sweep(user, workers=3), expected)
    with ThreadPoolExecutor(2) as threads:
        pd.testing.assert_frame_equal(run_user_sweep(user, executor=threads), expected)
    pd.testing.assert_frame_equal(run_user_sweep(user, executor=process_pool), expected)


def test_python_code_gets_one_blas_thread_in_a_worker_process_unless_it_sets_more(process_pool):
    def get_thread_count(bits):
        return max(library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas")

    def get_raised_thread_count(bits):
        with threadpool_limits(2, "blas"):
            return get_thread_count(bits)

    boxes = {"raised": lonlab.BlackBox(get_raised_thread_count, 2), "default": lonlab.BlackBox(get_thread_count, 2)}
    rows = lonlab.sweep(lonlab.ILS(1, 1), boxes, runs=1, executor=process_pool)
    assert rows.mean_best_fitness.tolist() == [2, 1]


def test_worker_receives_the_current_user_module_by_value(process_pool, tmp_path, monkeypatch):
    process_pool.submit(int).result()  # the worker starts without the module's directory in sys.path
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for flips in (1, 3):
        (tmp_path / "my_search.py").write_text(CELL.replace("FLIPS = 1", f"FLIPS = {flips}"))
        user = importlib.import_module("my_search")
        pd.testing.assert_frame_equal(run_user_sweep(user, executor=process_pool), run_user_sweep(user))
        del sys.modules["my_search"]


def test_serialization_task_and_version_errors_reach_the_caller(process_pool, monkeypatch):
    lock = threading.Lock()
    with pytest.raises(LonlabError, match=r"cannot send ils on locking .*lock"):
        lonlab.sweep(lonlab.ILS(), {"locking": lonlab.BlackBox(lambda bits: lock.locked(), 8)}, executor=process_pool)
    with pytest.raises(ZeroDivisionError):
        lonlab.sweep(lonlab.ILS(), lonlab.BlackBox(lambda bits: 1 / 0, 8), executor=process_pool)
    monkeypatch.setattr(executors, "compute_metrics_checksum", lambda: "a later version")
    with pytest.raises(LonlabError, match="another version"):
        lonlab.sweep(lonlab.ILS(), "4_4_1", instances=1, executor=process_pool)


def test_executor_that_is_shut_down_raises():
    for pool in (ProcessPoolExecutor(1), ThreadPoolExecutor(1)):
        pool.shutdown()
        with pytest.raises(LonlabError, match="executor stopped"):
            lonlab.sweep(lonlab.ILS(), "4_4_1", executor=pool)


def test_dask_gives_equal_rows_tolerates_a_killed_worker_and_raises_without_scheduler(cluster, tmp_path):
    def create_one_shot_metric(action):
        actions = [action]
        return {"side_effect": lambda trace: actions and actions.pop()()}

    user, grid = run_cell(), (lonlab.LTGOMEA(), "13_8_2", "random")
    with cluster.get_client() as client:
        pd.testing.assert_frame_equal(run_user_sweep(user, executor=client), run_user_sweep(user))
        assert user.Walk.one_run.__globals__ is user.namespace

        worker_pid = next(iter(client.run(os.getpid).values()))
        kill_metric = create_one_shot_metric(lambda: os.kill(worker_pid, signal.SIGKILL))
        with executors.connect_dask_client(cluster.scheduler_address) as executor:
            results = lonlab.sweep(*grid, 12, runs=2, executor=executor, metrics=kill_metric)
        pd.testing.assert_frame_equal(results.drop(columns="side_effect"), lonlab.sweep(*grid, 12, runs=2))

        with pytest.raises(LonlabError, match="executor stopped"):
            lonlab.sweep(
                *grid, 100, runs=5, executor=client, metrics=create_one_shot_metric(cluster.close), out=tmp_path
            )
        assert len(lonlab.open_results(tmp_path)) == len(lonlab.finished_rows()) > 0


def interrupt_endless_sweep(executor):
    """Interrupt only this process, after the one finite task, while endless tasks are running and queued."""
    user = run_cell()
    searches = [user.Walk(), *(user.Walk(rate, steps=10**12) for rate in (0, 1e-9, 2e-9, 3e-9))]
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        lonlab.sweep(searches, user.box, runs=1, executor=executor, metrics={"timer": lambda trace: timer.start()})
    assert lonlab.finished_rows().search.tolist() == ["Walk"]


def test_interrupt_stops_the_tasks_of_a_process_pool(process_pool, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    interrupt_endless_sweep(process_pool)
    assert process_pool.submit(int).result(timeout=60) == 0


def test_interrupt_stops_the_tasks_of_a_thread_pool():
    with ThreadPoolExecutor(1) as pool:
        interrupt_endless_sweep(pool)
        assert pool.submit(int).result(timeout=60) == 0


@pytest.mark.parametrize("cluster", [1], indirect=True)
def test_interrupt_stops_the_tasks_of_a_dask_cluster(cluster):
    with cluster.get_client() as client:
        interrupt_endless_sweep(client)
        assert client.submit(int).result(timeout=60) == 0


def test_stored_rows_are_verified_on_the_executor(process_pool, tmp_path, caplog):
    expected = run_user_sweep(run_cell(), out=tmp_path)
    pd.testing.assert_frame_equal(run_user_sweep(run_cell(), out=tmp_path, executor=process_pool), expected)
    assert "Recomputing" not in caplog.text
