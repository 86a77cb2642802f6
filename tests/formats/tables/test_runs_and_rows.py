"""Which rows of a log form a run, in which order, and which rows are dropped."""

import gzip
import io
import zipfile
from collections import Counter
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import get_named_edges
from hypothesis import given
from hypothesis import strategies as st

import lonlab
from lonlab import LonlabError

FILES = Path(__file__).parents[2] / "files"
TWO_INSTANCES = (FILES / "two_grouping_columns.csv").read_text()
MOVE_COLUMNS = ["run", "fit1", "node1", "fit2", "node2"]


@pytest.mark.parametrize("column", ["instance", "Seed", "problem", "method", "search", "algorithm"])
def test_group_column_separates_runs_despite_padding(write_file, column):
    content = TWO_INSTANCES.replace("instance", column).replace("\n1,1,5", "\n1 ,1.0,5")
    for source in (write_file(content), pd.read_csv(io.StringIO(content), dtype=str)):
        lon = lonlab.mine(source, minimize=False)
        assert (lon.runs, get_named_edges(lon)) == (2, {("000", "011"): 1, ("100", "110"): 1})


def test_unknown_column_that_may_divide_runs_raises_with_a_working_remedy(write_file):
    path = write_file(TWO_INSTANCES.replace("instance", "dataset"))
    with pytest.raises(LonlabError, match=r"line 4: .*'dataset' may divide.*columns='- run fitness solution'"):
        lonlab.mine(path, minimize=False)
    assert lonlab.mine(path, minimize=False, columns="- run fitness solution").runs == 1
    assert lonlab.mine(path, minimize=False, columns="instance run fitness solution").runs == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("run,t,fitness,solution\n1,2,3,C\n1,0,1,A\n1,1,2,B\n", "line 3: .*'t' may give the order"),
        ("run,tick,fitness,solution\n1,0,1,a\n1,0,0,b\n1,1,2,c\n1,1,1,d\n", "line 4: .*'tick' may divide"),
        ("job,run,gen,fitness,solution\nx,1,0,1,a\nx,1,1,2,b\ny,1,0,1,c\ny,1,1,3,d\n", "'job' may divide"),
        ("job,run,fit1,node1,fit2,node2\nx,1,1,a,2,b\nx,1,2,b,3,c\ny,1,1,d,2,e\n", "'job' may divide"),
        ("run,iter,fitness,solution\n1,0,1,a\n1,1,2,b\n1,0,1,c\n1,1,3,d\n", "line 4: iteration .* restarts"),
        ("run,evals,fitness,solution\n1,9,2,b\n1,1,1,a\n", "line 3: evaluations is '1', less than"),
        ("run,fitness,solution\n1,1,a\nrun,fitness,solution\n1,1,b\n", "line 4: .* repeated header"),
        ("method,run,fitness,solution\nGA,1,1,a\n,1,2,b\nES,1,1,c\n", "line 3: method is '', which is empty"),
        ("run,fitness,solution\n1,1,a\n#1,9,x\n", "line 3: run is '#1', unlike other labels"),
        ("number,value,params_a,params_b,params_c\n0,0.9,2,tree,\n", "line 1: expected the columns"),
        ("evaluations raw_y x0\n1 5 0\n", "data file of IOHprofiler"),
    ],
)
def test_ambiguous_runs_or_order_raise_with_line_and_cause(write_file, content, message):
    with pytest.raises(LonlabError, match=message):
        lonlab.mine(write_file(content), minimize=False)


@pytest.mark.parametrize(
    "content",
    [
        (FILES / "iterations_out_of_order.csv").read_text(),
        "run,Iteration,individual,fitness,solution\n1,0,0,1,A\n1,0,1,0,x\n1,1,0,1,A\n1,1,1,2,B\n1,2,0,3,C\n1,2,1,2,B\n",
        "run,epoch,mean,fitness,solution\n1,0,9,0,x\n1,0,9,1,A\n1,1,9,2,B\n1,2,8,3,C\n1,2,8,0,y\n",
        "run,step,operator,fitness,solution\n1,0,swap,1,A\n1,1,swap,2,B\n1,2,flip,3,C\n",
        "run,host,seconds,state,fitness,solution\n1,h,0.3,RUNNING,1,A\n1,h,0.1,RUNNING,2,B\n1,h,0.7,RUNNING,3,C\n",
        "run,iteration,fit1,node1,fit2,node2\n1,1,2,B,3,C\n1,0,1,A,2,B\n",
        "run,fitness,solution\n# start\n1,1,A\n# 1,9,x\n1,2,B\n# done, 3 steps, ok\n1,3,C\n",
    ],
)
def test_rows_are_read_in_time_order_as_one_run(write_file, content):
    lon = lonlab.mine(write_file(content), minimize=False)
    assert (lon.runs, get_named_edges(lon)) == (1, {("A", "B"): 1, ("B", "C"): 1})
    assert lon.nodes.query("attractor").solution.tolist() == ["C"]


def test_trailing_comment_is_not_a_row():
    assert lonlab.mine(FILES / "trailing_comment.csv", minimize=False).nodes.solution.tolist() == ["001", "011"]


def test_rejected_moves_are_counted_or_kept():
    path = FILES / "rejected_moves.txt"
    assert get_named_edges(lonlab.mine(path, minimize=False)) == {("a", "b"): 1, ("b", "e"): 1}
    assert lonlab.read_trace(path, minimize=False).summary()["rejected moves dropped"] == 3
    assert lonlab.mine(path, minimize=False).summary()["rejected moves dropped"] == 3
    kept = lonlab.mine(path, minimize=False, rejected="keep")
    assert set(get_named_edges(kept)) == {tuple(edge) for edge in ("ab", "bc", "bd", "be", "ef")}
    assert "rejected moves dropped" not in kept.summary()
    with pytest.raises(LonlabError, match="rejected"):
        lonlab.mine(path, minimize=False, rejected=True)


def test_accepted_worsening_move_of_an_interleaved_walker_is_kept():
    edges = get_named_edges(lonlab.mine(FILES / "interleaved_walkers.csv", minimize=True))
    assert set(edges) == {tuple(edge) for edge in ("ab", "pq", "bd", "qr")}


@pytest.mark.parametrize("walker_count", [1, 3])
@pytest.mark.parametrize("seed", range(10))
def test_edges_equal_the_accepted_moves_of_simulated_annealing(walker_count, seed):
    rng, rows, expected = np.random.default_rng(seed), [], Counter()
    fitness = rng.integers(4, size=10 * walker_count)  # each walker has its own 10 solutions
    positions = list(range(0, len(fitness), 10))
    for walker in rng.integers(walker_count, size=200):
        source, target = positions[walker], 10 * walker + rng.integers(10)
        rows.append((1, fitness[source], f"s{source}", fitness[target], f"s{target}"))
        if fitness[target] >= fitness[source] or rng.random() < 0.3:
            positions[walker] = target
            expected[f"s{source}", f"s{target}"] += 1
    for position in positions:  # these rows show whether each walker's last move was accepted
        rows.append((1, fitness[position], f"s{position}", 9, "optimum"))
        expected[f"s{position}", "optimum"] += 1
    assert get_named_edges(lonlab.mine(pd.DataFrame(rows, columns=MOVE_COLUMNS), minimize=False)) == expected


def record_paths(paths):
    """Return the trace of one run. A solution's fitness is determined by its name."""
    recorder = lonlab.Recorder(minimize=False)
    for populations in paths:
        recorder.restart()
        for fitness, members in populations:
            recorder.add_population([f"{member}{fitness}" for member in members], [fitness] * len(members))
    return recorder.trace()


def test_worsening_population_survives_a_round_trip(tmp_path):
    lonlab.write_trace(record_paths([[(5, "a"), (3, "bc"), (6, "d")]]), tmp_path / "trace.csv")
    edges = get_named_edges(lonlab.mine(tmp_path / "trace.csv", minimize=False))
    assert edges == {("a5", "b3"): 1, ("a5", "c3"): 1, ("b3", "d6"): 1, ("c3", "d6"): 1}


POPULATION = st.tuples(st.integers(0, 2), st.lists(st.sampled_from("abc"), min_size=1, unique=True))


@given(st.lists(st.lists(POPULATION, min_size=1, max_size=5), min_size=1, max_size=3))
def test_exported_populations_keep_all_edges_between_different_nodes(paths):
    expected = Counter()
    for populations in paths:
        names = [[f"{member}{fitness}" for member in members] for fitness, members in populations]
        expected.update(edge for pair in pairwise(names) for edge in product(*pair) if edge[0] != edge[1])
    edges = get_named_edges(lonlab.mine(lonlab.to_lonkit(record_paths(paths)), minimize=False))
    assert {edge: weight for edge, weight in edges.items() if edge[0] != edge[1]} == expected


@pytest.mark.parametrize("format", ["lonkit", "stn", "stn2"])
def test_each_run_keeps_its_own_noisy_values(tmp_path, format):
    recorder = lonlab.Recorder(minimize=False)
    for value in (3, 10):
        recorder.new_run()
        recorder.add("b", 1)
        recorder.add("a", value)
    lonlab.write_trace(recorder.trace(), tmp_path / "trace.txt", format)
    runs = lonlab.read_trace(tmp_path / "trace.txt", minimize=False, optimum=10).runs
    assert (runs.best_fitness.tolist(), runs.success.tolist()) == ([3, 10], [False, True])


def test_evaluations_column_gives_runtimes(write_file):
    def compute_ert(path, **options):
        return lonlab.runtimes(
            {"log": lonlab.read_trace(path, minimize=False, optimum=4, **options)}
        ).expected_evaluations.item()

    path = FILES / "steps_with_evaluations.csv"
    assert compute_ert(path) == (40 + 80) / 2
    with_failure = write_file(path.read_text().rstrip() + "\n3,1,1,0001\n3,30,2,0011\n")
    assert compute_ert(with_failure) == (40 + 80 + 30) / 2
    assert compute_ert(with_failure, total_evaluations=100) == (40 + 80 + 100) / 2
    with pytest.raises(LonlabError, match=r"line 6: .* exceeds total_evaluations=50"):
        compute_ert(path, total_evaluations=50)


def test_dropped_member_of_a_generation_counts_for_hitting_times(write_file):
    trace = lonlab.read_trace(
        write_file("run,gen,evals,fitness,solution\n1,0,1,1,a\n1,0,2,3,b\n1,0,3,4,c\n"), minimize=False
    )
    assert lonlab.runtimes({"log": trace}, target=3).expected_evaluations.item() == 2
    assert list(trace.dropped_rows.values()) == [2]


def test_compressed_and_skipped_files_are_accounted_for(tmp_path, write_file):
    first, second = b"run,fitness,solution\n1,1,a\n", b"run,fitness,solution\n1,2,b\n"
    with zipfile.ZipFile(tmp_path / "runs.zip", "w") as archive:
        for name, content in {"r1.csv": first, "r2.csv.gz": gzip.compress(second), "r3.log": first}.items():
            archive.writestr(name, content)
    trace = lonlab.read_trace(tmp_path / "runs.zip", minimize=False)
    assert (trace.runs.best_solution.tolist(), trace.dropped_rows) == (
        ["a", "b"],
        {"files with an unknown suffix skipped": 1},
    )
    write_file(first, "runs/r1.csv")
    write_file(gzip.compress(first), "runs/r1.csv.gz")
    assert lonlab.read_trace(tmp_path / "runs", minimize=False).n_runs == 1
    write_file(gzip.compress(second), "runs/r1.csv.gz")
    with pytest.raises(LonlabError, match=r"r1.csv and r1.csv.gz, which differ"):
        lonlab.read_trace(tmp_path / "runs", minimize=False)


@pytest.mark.parametrize(("suffix", "encode"), [("", bytes), (".gz", gzip.compress)])
def test_either_file_of_an_enumerated_lon_finds_the_other(write_file, suffix, encode):
    nodes = write_file(encode(b"ID FITNESS BASIN_SIZE\n1 5 3\n2 7 1\n"), f"nk.0.nodes{suffix}")
    edges = write_file(encode(b"START END WEIGHT\n1 2 0.25\n"), f"nk.0.edges{suffix}")
    for source in (nodes, edges, nodes.parent):
        lon = lonlab.mine(source, minimize=False)
        assert (lon.fitness.tolist(), lon.edges.weight.tolist()) == ([5, 7], [0.25])


@pytest.mark.parametrize("separator", [", ", " ", "_"])
@pytest.mark.parametrize("template", ["[{}]", "({})", "array([{}], dtype=int8)", "{}"])
def test_spellings_of_one_solution_merge(write_file, separator, template):
    names = [template.format(separator.join(bits)) for bits in ("001", "011", "111")]
    frame = pd.DataFrame({"run": 1, "fitness": [1, 2, 3], "solution": names})
    sources = {"frame": frame, "lists": FILES / "spelled_as_lists.csv", "text": FILES / "spelled_as_strings.csv"}
    nodes = lonlab.mine(sources, minimize=False).nodes
    assert (nodes.solution.tolist(), set(nodes.visited_by)) == (["001", "011", "111"], {"frame, lists, text"})
    assert lonlab.mine({"a": frame, "b": frame}, minimize=False).nodes.solution.tolist() == names
    write_file(frame.to_csv(index=False), "runs/1.csv")
    assert len(lonlab.mine(write_file(sources["text"].read_text(), "runs/2.csv").parent, minimize=False)) == 3


def test_optuna_table_gives_its_complete_trials(write_file):
    path = FILES / "optuna_trials.csv"
    frame = pd.read_csv(path)
    two_levels = frame.set_axis(pd.MultiIndex.from_tuples(name.partition("_")[::2] for name in frame), axis=1)
    localized = write_file(frame.to_csv(sep=";", decimal=","))
    for source in (
        path,
        frame,
        two_levels,
        localized,
        frame.sort_values("value"),
        frame.rename(columns={"value": "value_loss"}),
    ):
        trace = lonlab.read_trace(source, minimize=True)
        assert trace.visits[["solution", "fitness", "evaluations"]].values.tolist() == [
            ["2_tree_None", 0.9, 1],
            ["None_linear_0.5", 0.7, 3],
            ["5_tree_None", 0.4, 5],
        ]
        assert trace.summary()["incomplete trials dropped"] == 2
    explicit = lonlab.read_trace(
        frame.dropna(subset="value").fillna(0), minimize=True, columns="- fitness solution*3 -"
    )
    assert explicit.best_fitness.tolist() == [0.4]
    assert lonlab.read_trace(frame[:4], minimize=True).runs.evaluations.tolist() == [4]
    assert lonlab.read_trace(pd.concat([frame.assign(run=1), frame.assign(run=2)]), minimize=True).n_runs == 2


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda frame: frame.rename(columns={"value": "values_0"}).assign(values_1=0), "multi-objective"),
        (lambda frame: frame.assign(state="FAIL"), "no trial whose state is COMPLETE"),
        (lambda frame: frame.assign(state="DONE"), "state must be one of"),
        (lambda frame: pd.concat([frame, frame]), "give each run its own label"),
    ],
)
def test_invalid_optuna_table_raises_with_cause(transform, message):
    with pytest.raises(LonlabError, match=message):
        lonlab.read_trace(transform(pd.read_csv(FILES / "optuna_trials.csv")), minimize=True)


def test_ioh_log_of_one_search_needs_no_direction(tmp_path):
    for source in (FILES / "ioh_log", FILES / "ioh_log/IOHprofiler_f1_Bowl.json"):
        lon = lonlab.mine(source)
        assert (lon.runs, len(lon), len(lon.edges), lon.minimize) == (3, 7, 5, True)
    with pytest.raises(LonlabError, match="minimize=False conflicts"):
        lonlab.read_trace(FILES / "ioh_log", minimize=False)
    with pytest.raises(LonlabError, match=r"pass the IOHprofiler \.json file"):
        lonlab.mine(next((FILES / "ioh_log").rglob("*.dat")), minimize=True, columns="- fitness solution*2")
    trace = lonlab.read_trace(FILES / "steps_with_evaluations.csv", minimize=False)
    lonlab.write_ioh_log({"a": trace, "b": trace}, tmp_path)
    with pytest.raises(LonlabError, match=r"\['a', 'b'\]; read it with lonlab.read_ioh_log"):
        lonlab.mine(tmp_path)
