import os
import signal
import threading
import time
from dataclasses import dataclass

import pandas as pd
import pytest
from user_code import run_cell

import lonlab
from lonlab import LonlabError
from lonlab.experiments.sweep import use_sweep_defaults

SEARCHES = [lonlab.LTGOMEA(population=20), lonlab.BlockSearch(donors=20, patience=3), lonlab.ILS(2, 5)]


def test_sweep_has_one_row_per_task_for_any_thread_count():
    grid = (SEARCHES, ["4_4_1", "5_3_1_2"], ["random", "nk-q 3"], 2)
    results = lonlab.sweep(*grid, runs=5, workers=1)
    assert len(results) == len(results.groupby(["search", "config", "codomain", "instance"])) == 3 * 2 * 2 * 2
    pd.testing.assert_frame_equal(lonlab.sweep(*grid, runs=5, workers=3), results)


def test_row_uses_the_documented_instance_and_seed():
    row = lonlab.sweep(SEARCHES[2], "6_4_1", instances=[3], runs=7, seed=2, repeats=2).iloc[1]
    trace = SEARCHES[2].run(lonlab.generate("6_4_1", seed=2, instance=3), 7, seed=2 * 10**9 + 10**6 + 3)
    assert (row.vertices, row.mean_evaluations) == (len(trace.solutions), trace.runs.evaluations.mean())


def test_different_searches_get_different_names():
    first, edited = run_cell(), run_cell(("FLIPS = 1", "FLIPS = 2"))
    searches = [lonlab.ILS(), lonlab.ILS(flips=2), lonlab.ILS(flips=2), first.Walk(0.5), first.Walk(), edited.Walk()]
    names = lonlab.sweep(searches, "4_4_1", instances=1, runs=2).search.tolist()
    assert names[:3] == ["ils", "ils(flips=2)", "Walk(rate=0.5)"]
    assert len(set(names)) == len(names) == 5
    named = lonlab.sweep({"builtin": lonlab.ILS(), "custom": first.Walk()}, "4_4_1", instances=1, runs=2)
    assert named[["search", "algorithm"]].values.tolist() == [["builtin", "ils"], ["custom", "Walk"]]


def test_sweep_accepts_functions_tables_and_landscapes():
    user = run_cell()
    stated = lonlab.Landscape([[0, 1], [1, 2]], [[0, 1, 2, 3]] * 2, optimum=6)
    problems = {"function": user.box, "table": lonlab.BlackBox([0, 1, 2, 5, 1, 1, 0, 2]), "stated": stated}
    results = lonlab.sweep([lonlab.ILS(2), user.Walk()], problems, runs=4)
    assert results.optimum.tolist() == [36, 5, 6] * 2
    assert (results.successes > 0).all()
    assert lonlab.sweep(user.Shuffle(), user.disorder, runs=20).best_fitness.item() == 0


def test_difficulty_selects_the_same_instance_as_generate():
    grid = (lonlab.ILS(), "13_8_2", "deceptive-trap-non-neutral", 1)
    row = lonlab.sweep(*grid, difficulty="hard", runs=2).iloc[0]
    assert row.difficulty == "hard"
    assert lonlab.problem_of(row).digest == lonlab.generate(*grid[1:3], difficulty="hard").digest


@pytest.mark.parametrize("optimum", [36, 30.5])
def test_total_runtime_counts_each_run_up_to_its_first_hit(optimum):
    user, runs = run_cell(), []

    @dataclass(frozen=True)
    class Counting(user.Walk):
        def one_run(self, run):
            runs.append([])
            super().one_run(run)

    box = lonlab.BlackBox(lambda bits: runs[-1].append(user.sum_weights(bits)) or runs[-1][-1], 8, optimum=optimum)
    row = lonlab.sweep(Counting(rate=0, steps=9), box, runs=20).iloc[0]
    hits = [next((count for count, value in enumerate(run, 1) if value >= optimum), None) for run in runs]
    assert 0 < row.successes == 20 - hits.count(None) < 20
    assert row.total_runtime == sum(hit or 10 for hit in hits)


def test_total_runtime_includes_shared_evaluations():
    unsolvable = lonlab.BlackBox(sum, 8, optimum=9)
    row = lonlab.sweep(SEARCHES[1], unsolvable, runs=5).iloc[0]
    runs = lonlab.trace_of(row).runs
    assert row.total_runtime == runs.evaluations.sum() + runs.shared_evaluations.sum() > runs.evaluations.sum()


def test_setting_named_like_a_column_gets_a_prefix():
    user = run_cell(("steps", "seed"), ("rate", "edges"))
    row = lonlab.sweep(user.Walk(seed=12), user.box, runs=2, seed=3).iloc[0]
    assert (row.seed, row.setting_seed, row.setting_edges, row.edges >= 1) == (3, 12, 0.1, True)
    assert lonlab.trace_of(row, setting_seed=4).runs.evaluations.tolist() == [5, 5]


def test_python_functions_run_serially_unless_workers_is_given():
    active_calls, concurrency = [], []

    def count_ones(bits):
        active_calls.append(1)
        time.sleep(0.0002)
        concurrency.append(len(active_calls))
        active_calls.pop()
        return bits.sum()

    grid = (lonlab.ILS(2, 3), {f"box_{n}": lonlab.BlackBox(count_ones, 8) for n in range(4)})
    with use_sweep_defaults(workers=4):
        lonlab.sweep(*grid, runs=2)
    assert max(concurrency) == 1
    lonlab.sweep(*grid, runs=2, workers=4)
    assert max(concurrency) > 1


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_finished_rows_returns_completed_rows_after_an_exception(error, is_stored, tmp_path):
    collected_rows, is_interrupted = threading.Semaphore(0), threading.Event()

    def raise_error(bits):
        if error is KeyboardInterrupt:
            assert collected_rows.acquire(timeout=60) and collected_rows.acquire(timeout=60)
            os.kill(os.getpid(), signal.SIGINT)
            is_interrupted.wait(60)
        return 1 / 0

    user = run_cell()
    valid_problems = {"a": user.box, "b_1": user.box}
    with pytest.raises(error) as caught:
        lonlab.sweep(
            user.Walk(),
            valid_problems | {"c": lonlab.BlackBox(raise_error, 8)},
            runs=2,
            metrics={"collected": lambda trace: collected_rows.release()},
            out=tmp_path if is_stored else None,
        )
    is_interrupted.set()
    assert "2 of 3 completed rows" in caught.value.__notes__[-1]
    rows, expected = lonlab.finished_rows(), lonlab.sweep(user.Walk(), valid_problems, runs=2)
    pd.testing.assert_frame_equal(rows[expected.columns], expected)
    assert len(list(tmp_path.glob("instances/*"))) == 2 * is_stored


def test_searches_share_one_generated_instance():
    metrics = {"landscape": lambda trace: trace.landscape}
    results = lonlab.sweep(SEARCHES, "4_4_1", instances=2, runs=1, workers=1, metrics=metrics)
    assert results.landscape.map(id).groupby(results.instance).nunique().tolist() == [1, 1]
    assert [each.digest for each in results.landscape[:2]] == [
        lonlab.generate("4_4_1", instance=i).digest for i in (0, 1)
    ]


def test_sweep_defaults_apply_only_within_the_context(tmp_path):
    with use_sweep_defaults(out=tmp_path):
        results = lonlab.sweep(SEARCHES[2], "4_4_1", instances=2, runs=2)
    assert sorted(map(str, tmp_path.rglob("*.*"))) == sorted(results.file)
    assert "file" not in lonlab.sweep(SEARCHES[2], "4_4_1", instances=1, runs=2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"searches": lonlab.ILS}, "not the class ILS"),
        ({"searches": {"a": "ils"}}, "searches must be a Search"),
        ({"searches": {1: lonlab.ILS(), "1": lonlab.ILS(2)}}, "keys of searches must be distinct"),
        ({"searches": []}, "searches × problems"),
        ({"configs": {"f": sum}}, "f: .*BlackBox"),
        ({"configs": None}, "BlackBox"),
        ({"configs": {"tour": lonlab.BlackBox(len)}}, "n_bits"),
        ({"configs": lonlab.BlackBox(sum, 8), "difficulty": "hard"}, "generated instances"),
        ({"configs": "1_4_0"}, "flips"),
        ({"codomains": None}, "codomain"),
        ({"difficulty": "brutal"}, "difficulty"),
        ({"instances": 2000, "repeats": 1000}, "searches × problems"),
        ({"instances": 2.5}, "instances must be"),
        ({"metrics": [len]}, "metrics must be a dict"),
        ({"metrics": {"sinks": id}}, "'sinks', which is already"),
        ({"executor": "dask"}, "Executor or a Dask client"),
        ({"out": 3}, "path"),
        ({"out": __file__}, "cannot store"),
    ],
)
def test_invalid_argument_raises_with_parameter_name(changes, message):
    with pytest.raises(LonlabError, match=message):
        lonlab.sweep(**{"searches": lonlab.ILS(), "configs": "4_4_1", "instances": 1, "runs": 2} | changes)


ENDLESS_CALLS = {
    "lt-gomea": lambda landscape: lonlab.LTGOMEA(patience=10**9, max_generations=10**9).run(landscape, 2),
    "block search": lambda landscape: lonlab.BlockSearch(patience=10**9, max_passes=10**9).run(landscape),
    "ils": lambda landscape: lonlab.ILS(1, 10**12, 10**12).run(landscape),
    "python function": lambda landscape: lonlab.ILS(1, 10**12, 10**12).run(lonlab.BlackBox(lambda bits: bits.sum(), 9)),
    "sweep": lambda landscape: lonlab.sweep(lonlab.ILS(1, 10**12, 10**12), landscape.config),
    "a user's sweep": lambda landscape: lonlab.sweep(run_cell().Walk(0, 10**12), landscape.config),
}


@pytest.mark.parametrize("name", ENDLESS_CALLS)
def test_interrupt_stops_the_call_and_its_threads(name):
    landscape, initial_threads = lonlab.generate("19_8_4"), set(threading.enumerate())
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        ENDLESS_CALLS[name](landscape)
    for thread in set(threading.enumerate()) - initial_threads:
        if not thread.daemon:
            thread.join(180)
            assert not thread.is_alive()
    assert len(lonlab.ILS().run(landscape, 2).runs) == 2


def test_row_metrics_use_each_runs_own_values():
    @dataclass(frozen=True)
    class SingleEvaluation(lonlab.Search):
        def one_run(self, run):
            run.add("a", run.evaluate("a"))

    values = iter([3, 10])
    row = lonlab.sweep(SingleEvaluation(), lonlab.BlackBox(lambda _: next(values), optimum=10), runs=2).iloc[0]
    assert (row.successes, row.hits, row.mean_best_fitness, row.total_runtime) == (1, 1, 6.5, 2)
