import json
import shlex
import sys
from pathlib import Path

import pandas as pd
import platformdirs
import pytest
from user_code import CELL, run_cell

import lonlab
from lonlab import cli
from lonlab.book.lab import copy_book

FILES = Path(__file__).parents[1] / "files"


@pytest.fixture
def run_command(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", platformdirs.user_cache_dir())  # keep the kernel cache when HOME changes
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def run_main(line):
        monkeypatch.setattr(sys, "argv", ["lonlab", *shlex.split(line)])
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
        return exit_info.value.code, *capsys.readouterr()

    return run_main


def test_generated_directory_gives_same_results_as_configuration_file(run_command, tmp_path):
    (tmp_path / "ranges.txt").write_text("M 3 5\nk 4 5\no 0 1\nb 1 2\ndeceptive-trap\n")
    assert run_command("generate ranges.txt --instances 2 --out set")[0] == 0
    name = "deceptive-trap_4_4_0_1_1.txt"
    fields = json.loads(run_command(f"inspect set/problems/{name} set/codomain_files/{name} --json")[1])
    assert {"variables": 16, "optimum": 4, "global_optima": 1, "local_optima": 16}.items() <= fields.items()
    assert run_command("run ils set --runs 9 --set flips=3 --out a")[0] == 0
    assert run_command("run ils ranges.txt --instances 2 --runs 9 --set flips=3 --out b")[0] == 0
    from_files, generated = (pd.read_csv(tmp_path / out / "results.csv").drop(columns="file") for out in "ab")
    pd.testing.assert_frame_equal(from_files.drop(columns="problem"), generated)
    assert (len(generated), set(generated.flips)) == (4, {3})


def test_mine_prints_metrics_and_writes_outputs(run_command, tmp_path):
    trace = lonlab.ILS(2, 5).run(lonlab.generate("5_4_1"), 20)
    lonlab.write_trace(trace, tmp_path / "t.csv")
    status, out, _ = run_command(
        f"mine t.csv --maximize --optimum {trace.optimum} --json --html t.html --graphml t.graphml --csv t"
    )
    assert status == 0
    assert json.loads(out)["successes"] == trace.runs.success.sum()
    assert len(pd.read_csv(tmp_path / "t/nodes.csv")) == json.loads(out)["vertices"] == len(trace.solutions)
    assert "would replace" in run_command("mine t.csv --maximize --html t.csv")[2]


def test_mine_reads_ambiguous_layout_with_columns_option(run_command):
    path = FILES / "node_before_fitness.txt"
    assert "columns" in run_command(f"mine {path} --minimize")[2]
    fields = json.loads(run_command(f"mine {path} --minimize --json --columns 'node1 fit1 node2 fit2'")[1])
    assert (fields["vertices"], fields["best_fitness"]) == (5, 880)


def test_mine_merges_named_traces_by_location(run_command, tmp_path):
    header = "Run,Fitness1,Solution1,Fitness2,Solution2\n"
    (tmp_path / "a.csv").write_text(header + "1,9,0.91 0.5,1,0.11 0.2\n")
    (tmp_path / "rate=1.csv").write_text(header + "1,7,0.74 0.5,2,0.14 0.2\n")
    (tmp_path / "locations.py").write_text("def get_y(point):\n    return point[1]")
    assert json.loads(run_command("mine rate=1.csv --minimize --json")[1])["vertices"] == 2
    for option, vertices, shared in (("", 4, 0), ("--location 1", 3, 1), ("--location locations:get_y", 2, 2)):
        fields = json.loads(run_command(f"mine first=~/a.csv second=rate=1.csv --minimize --json {option}")[1])
        assert (fields["vertices"], fields["shared_nodes"], list(fields["searches"])) == (
            vertices,
            shared,
            ["first", "second"],
        )
    assert "\nrate=1 " in run_command("mine a.csv rate=1.csv --minimize --html ~/both.html")[1]
    assert (tmp_path / "both.html").exists()


def test_run_imports_user_search_and_problem(run_command, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/my_walk.py").write_text(CELL)
    (tmp_path / "walking.py").write_text(CELL)
    expected = lonlab.sweep((user := run_cell()).Walk(0.5, max_evaluations=20), {"box": user.box}, runs=3)
    for module in ("code/my_walk.py", "walking"):
        line = f"run {module}:Walk {module}:box --set rate=0.5 --set max-evaluations=20 --runs 3 --out ~/out"
        assert run_command(line)[0] == 0
        columns = ["search", "problem", "rate", "vertices", "mean_evaluations", "successes"]
        assert lonlab.open_results(tmp_path / "out")[columns].equals(expected[columns])
    assert "rate" in run_command("run walking:Walk 4_4_1 --set rate=high --out x")[2]
    assert "not a subclass" in run_command("run walking:box 4_4_1 --out x")[2]
    assert "has no attribute Run" in run_command("run walking:Run 4_4_1 --out x")[2]


def test_run_accepts_function_setting_and_difficulty(run_command, tmp_path):
    (tmp_path / "linkage.py").write_text("def pairs(population):\n    return [[i, i + 1] for i in range(79)]")
    options = "--codomain deceptive-trap-non-neutral --difficulty easy --instances 1 --runs 1 --out out"
    assert run_command(f"run lt-gomea 13_8_2 --set fos=linkage:pairs --set population=10 {options}")[0] == 0
    assert lonlab.open_results("out")[["fos", "difficulty"]].values.tolist() == [["pairs", "easy"]]


@pytest.mark.parametrize(
    ("file", "text", "optimum"),
    [
        ("triangle.txt --format max-cut", "3 3\n1 2 5\n2 3 1\n1 3 2\n", 7),
        ("chain.txt --format spin-glass", "-2 001\n2\n0 1 1\n1 2 -1\n", 2),
        ("small.sparse", "2 3\n1 1 -3\n1 2 2\n2 2 -2\n", 3),
        ("tiny.wcnf", "p wcnf 3 4\n5 1 2 0\n3 -1 3 0\n2 -2 -3 0\n4 -1 0\n", 14),
    ],
)
def test_inspect_and_run_read_problem_files(run_command, tmp_path, file, text, optimum):
    (tmp_path / file.split()[0]).write_text(text)
    assert json.loads(run_command(f"inspect ~/{file} --json")[1])["optimum"] == optimum
    assert run_command(f"run p3 {file} --set max_evaluations=100 --runs 2 --out out")[0] == 0
    assert lonlab.open_results("out")[["successes", "best_fitness"]].values.tolist() == [[2, optimum]]
    if "--format" in file:
        assert "--format" in run_command(f"run ils {file.split()[0]} --out out")[2]


def test_problem_files_with_same_name_get_distinct_rows(run_command, tmp_path):
    for weight in (1, 2):
        (tmp_path / str(weight)).mkdir()
        (tmp_path / f"{weight}/graph.txt").write_text(f"2 1\n1 2 {weight}\n")
    assert run_command("run ils 1/graph.txt 2/graph.txt --format max-cut --set flips=1 --runs 2 --out out")[0] == 0
    assert lonlab.open_results("out").problem.nunique() == 2


def test_eof_error_is_reported_with_its_cause(run_command, tmp_path):
    (tmp_path / "truncated.py").write_text("import pickle\npickle.loads(b'')")
    with pytest.raises(RuntimeError, match="ended unexpectedly: Ran out of input"):
        run_command("run ils truncated:problem --out out")


def test_mine_html_replaces_foreign_file_only_with_overwrite(run_command, tmp_path):
    line = f"mine {FILES / 'location_with_two_values.csv'} --minimize --html notes.txt"
    (tmp_path / "notes.txt").write_text("my notes")
    assert (run_command(line)[0], (tmp_path / "notes.txt").read_text()) == (1, "my notes")
    assert run_command(f"{line} --overwrite")[0] == 0
    assert run_command(line)[0] == 0
    assert "Plotly.newPlot" in (tmp_path / "notes.txt").read_text("utf-8")


def test_reproduce_runs_edited_copy_of_bundled_chapter(run_command, tmp_path):
    copy_book(tmp_path / "book")
    path = tmp_path / "book/09_overlap_ils.ipynb"
    path.write_bytes(path.read_bytes().replace(b"ILS on the trap", b"My title").replace(b"seed = 0", b"seed = 4"))
    assert "report.html" in run_command("reproduce --notebooks book --chapter 9 --instances 1 --out out")[1]
    assert "Figure 9.1 My title</a>" in " ".join((tmp_path / "out/report.html").read_text("utf-8").split())
    assert pd.read_csv(tmp_path / "out/results.csv")[["seed", "instances"]].values.tolist() == [[4, 1]] * 12


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run ils 5_4_4 --out x", "overlap"),
        ("run gomea 5_4_1 --out x", "Did you mean 'lt-gomea'"),
        ("run ils 5_4_1 1_4_0 --out x", "n_bits=4, not 5"),
        ("run ils 5_4_1 --set flip=2 --out x", "Did you mean 'flips'"),
        ("run ils 5_4_1 --set flips=two --out x", "flips must be"),
        ("generate 5_4_1 --difficulty brutal --out x", "unknown difficulty"),
        ("inspect a b", "cannot read a"),
        (f"mine {FILES / 'generations.csv'}", "--minimize or --maximize"),
        ("mine t.csv --minimize --maximize", "conflicts"),
        ("mine a=t.csv a=u.csv --minimize", "must be unique"),
        ("mine t.csv --minimize --location round", "number of decimals"),
        ("run nowhere:Walk 5_4_1 --out x", "cannot import nowhere"),
        ("run nowhere.py:Walk 5_4_1 --out x", "cannot read nowhere.py"),
        ("run ils 5_4_1 --set flips --out x", "NAME=VALUE"),
        ("run ils a.txt --format maxcut --out x", "Did you mean 'max-cut'"),
        ("inspect a", "--format"),
        ("lab a b", "one directory"),
        ("reproduce --chapter 99 --out x", "chapter"),
        ("reproduce --images png --out x", "need Chrome"),
        ("reproduce --images pdf --size wide --out x", "wide"),
        ("reproduce --size 3.5 --out x", "size=3.5 applies to images"),
        ("reproduce --notebooks missing --out x", "NN_name.ipynb"),
        ("study nothing --out x", "unknown study"),
    ],
)
def test_invalid_input_prints_one_line_and_writes_nothing(run_command, tmp_path, monkeypatch, line, message):
    monkeypatch.setenv("BROWSER_PATH", str(tmp_path / "no-browser"))
    status, out, error = run_command(line)
    assert (status, out, error.count("\n")) == (1, "", 1)
    assert message in error
    assert not list(tmp_path.iterdir())


def test_mine_reports_exceeded_optimum_and_inconsistent_fitness(run_command):
    status, _, errors = run_command(f"mine {FILES / 'location_with_two_values.csv'} --minimize --optimum 25")
    assert status == 0
    assert "solutions with several values: 1" in errors
    assert "stated optimum beaten by" in errors
