import gzip
import lzma
from contextlib import suppress
from pathlib import Path

import pytest
import reference_implementations as references
from cases import CODOMAINS, SMALL_CONFIGS, corrupt_text, format_solution
from hypothesis import given
from hypothesis import strategies as st

import lonlab
from lonlab import LonlabError

FILES = Path(__file__).parents[2] / "files"
# x1 = 1 allows 0.75 + 0.5; x1 = 0 allows 1 + 0.125.
PROBLEM = "2 2 1 1\n1.25\n1\n011\n2 1\n1 0\n"
CODOMAIN = "random\n2 2 1 1\n1\n0\n0.5\n0.75\n0\n0.125\n0.5\n0.25\n"
CONFIGURATION = "M 2 4\nk 5 6\no 1 3\nb 1 2\nnk-q 4\n"
WCNF = "c a comment\np wcnf 4 4 10\n10 1 -2 0\n3 2\n 3 0 2 -1 0\n4 3 -3 0\n"


def read_problem(directory, problem=PROBLEM, codomain=CODOMAIN):
    (directory / "p.txt").write_bytes(problem.encode())
    (directory / "c.txt").write_bytes(codomain.encode())
    return lonlab.read_landscape(directory / "p.txt", directory / "c.txt")


def write_text(directory, content, name="file.txt"):
    (directory / name).write_bytes(content.encode())
    return directory / name


def test_original_generator_example_is_read_and_written(reference, tmp_path):
    landscape = lonlab.read_landscape(reference / "td-mk/problem.txt", reference / "td-mk/codomain.txt")
    assert (landscape.n_bits, landscape.optimum.fitness, landscape.optimum.count) == (41, 9.6, 1)
    assert format_solution(landscape.optimum.solution) == "11001010100111110001111100000101100010011"
    assert lonlab.read_configuration(reference / "td-mk/configuration.txt") == ([landscape.config], "deceptive-trap")
    problem, _ = lonlab.write_to_folder(landscape, tmp_path)
    assert problem.name == "deceptive-trap_10_5_1_2_0.txt"
    assert problem.read_text().split() == (reference / "td-mk/problem.txt").read_text().split()


@pytest.mark.parametrize(
    "transform",
    [
        str,
        lambda content: "\ufeff" + content.replace("\n", " \r\n\r\n"),
        lambda content: "My problem\n" + content.upper().replace(" ", "\t"),
        lambda content: content.replace(" ", ";").replace(".", ",").replace("\n", ";;\n"),
        lambda content: content.replace("random\n", "").rstrip(),
    ],
)
def test_file_variants_give_the_same_landscape(tmp_path, transform):
    landscape = read_problem(tmp_path, transform(PROBLEM), transform(CODOMAIN))
    assert list(landscape.evaluate(["011", "100", "010"])) == [1.25, 1.125, 0.5]


@pytest.mark.parametrize(
    ("problem", "codomain", "message"),
    [
        (PROBLEM.replace("1.25", "1.5"), CODOMAIN, "p.txt, line 2: the stated optimum is 1.5"),
        (PROBLEM.replace("011", "111"), CODOMAIN, "p.txt, line 4: this solution is not a global optimum"),
        (PROBLEM.replace("\n1\n011", "\n0"), CODOMAIN, "line 3: 0 distinct global optima are listed, but there are 1"),
        (PROBLEM.replace("011", "11"), CODOMAIN, "line 4: expected a global optimum of 3 bits"),
        (PROBLEM.replace("1 0\n", "1 3\n"), CODOMAIN, "line 6: a clique needs 2 different variables below 3"),
        (PROBLEM[:-4], CODOMAIN, "p.txt, line 5: the file ends before a clique"),
        (PROBLEM, CODOMAIN[:-5], "c.txt, line 9: the file ends before"),
        (PROBLEM, CODOMAIN + "1\n", "c.txt, line 11: expected the end of the file"),
        (PROBLEM, CODOMAIN.replace("0.75", "nan"), "c.txt, line 6: .* finite"),
        (PROBLEM, CODOMAIN.replace("2 2 1 1", "2 2 0 1"), "is for 2_2_1, but .* is for 2_2_0"),
        (PROBLEM.replace("2 2 1 1", "9999999999 20 1 1"), CODOMAIN, "line 1: .* GiB"),
    ],
)
def test_invalid_problem_file_raises_with_line_and_cause(tmp_path, problem, codomain, message):
    with pytest.raises(LonlabError, match=message):
        read_problem(tmp_path, problem, codomain)


@given(st.sampled_from(SMALL_CONFIGS), st.sampled_from(CODOMAINS), st.integers(0, 99))
def test_landscape_round_trip_is_lossless(tmp_path_factory, config, codomain, seed):
    landscape, directory = lonlab.generate(config, codomain, seed), tmp_path_factory.mktemp("round_trip")
    lonlab.write_to_folder(landscape, directory)
    (loaded,) = lonlab.read_folder(directory).values()
    assert (loaded.digest, loaded.config, loaded.codomain) == (landscape.digest, landscape.config, codomain)


def test_writer_rejects_existing_file_and_too_many_optima(tmp_path):
    lonlab.write_to_folder(lonlab.generate("3_3_1"), tmp_path)
    with pytest.raises(LonlabError, match="contains another landscape"):
        lonlab.write_to_folder(lonlab.generate("3_3_1", seed=1), tmp_path)
    with pytest.raises(LonlabError, match="lists every global optimum"):
        lonlab.write_to_folder(lonlab.generate("30_4_1", "nk-p 1"), tmp_path)
    assert len(list(tmp_path.rglob("*.txt"))) == 2


def test_directory_includes_compressed_problems(tmp_path):
    for directory, content in (("problems", PROBLEM), ("codomain_files", CODOMAIN)):
        (tmp_path / directory).mkdir()
        (tmp_path / directory / "a.txt").write_text(content)
        (tmp_path / directory / "b.txt.gz").write_bytes(gzip.compress(content.encode()))
    assert list(lonlab.read_folder(tmp_path)) == ["a", "b"]


def test_configuration_ranges_exclude_their_end(tmp_path):
    configs, codomain = lonlab.read_configuration(write_text(tmp_path, CONFIGURATION))
    assert (list(map(str, configs)), codomain) == (["2_5_1", "2_5_2", "3_5_1", "3_5_2"], "nk-q 4")
    by_length, _ = lonlab.read_configuration(write_text(tmp_path, "n 9 21\nK 5 6\no 1 2\nb 1 2\nTrap"))
    assert [config.n_bits for config in by_length] == [9, 13, 17]
    with pytest.raises(LonlabError, match="one k and one o"):
        lonlab.read_configuration(write_text(tmp_path, CONFIGURATION.replace("M", "N")))


def test_zero_branching_and_full_overlap_match_original_generator(tmp_path):
    # Its CliqueTree::construct takes b for 1 where o is 0, and gives a child no new variables where o is k.
    assert lonlab.read_configuration(FILES / "config_b0.txt")[0] == [lonlab.Config(2, 4, 0), lonlab.Config(3, 4, 0)]
    assert read_problem(tmp_path, "1 1 0 0\n2\n1\n1\n0\n", "1 1 0 0\n1\n2\n").optimum.fitness == 2
    configs, codomain = lonlab.read_configuration(FILES / "config_o_equals_k.txt")
    assert [(config.M, config.k, config.o) for config in configs] == [(2, k, o) for k in (3, 4, 5) for o in range(4)]
    landscape = lonlab.generate(configs[3], codomain)
    assert [sorted(clique) for clique in landscape.cliques.tolist()] == [[0, 1, 2]] * 2
    assert lonlab.read_landscape(*lonlab.write_to_folder(landscape, tmp_path)).digest == landscape.digest


def test_dimacs_variants_are_read(tmp_path):
    (tmp_path / "packed.wcnf.xz").write_bytes(lzma.compress(gzip.decompress((FILES / "packed.wcnf.gz").read_bytes())))
    for path in (FILES / "packed.wcnf.gz", tmp_path / "packed.wcnf.xz"):
        assert lonlab.read_dimacs(path).optimum.fitness == (3 + 2 + 1) + 3
    assert lonlab.read_dimacs(FILES / "latin1_comment.cnf").evaluate(["00", "01"]).tolist() == [1, 0]
    for name in ("last_clause_no_zero.cnf", "trailing_zero.cnf"):
        assert lonlab.read_dimacs(FILES / name).evaluate(["000", "001", "010"]).tolist() == [1, 2, 1]
    with pytest.raises(LonlabError, match="cannot read"):
        lonlab.read_dimacs(write_text(tmp_path, WCNF, "plain.wcnf.gz"))


@pytest.mark.parametrize("comment", ["c 1 2 0", "C 1 2 0", "# 1 2 0", "#1 2 0"])
def test_dimacs_comments_are_ignored_before_and_between_clauses(tmp_path, comment):
    path = write_text(tmp_path, f"{comment}\np cnf 2 2\n1 0\n{comment}\n-2 0\n")
    assert lonlab.read_dimacs(path).evaluate(["00", "01", "10", "11"]).tolist() == [1, 0, 2, 1]


def test_large_weights_are_exact_or_raise(tmp_path):
    for name in ("weights_wrong_optimum.wcnf", "weights_1e18.wcnf"):
        with pytest.raises(LonlabError, match="no longer exact"):
            lonlab.read_dimacs(FILES / name)
    fewer_hard = "h 3 0\n" * 1000 + "5000000000000 1 0\n12 2 0\n12 2 0\n23 -2 0\n"
    optimum = lonlab.read_dimacs(write_text(tmp_path, fewer_hard, "large.wcnf")).optimum
    assert (optimum.count, format_solution(optimum.solution), optimum.fitness) == (
        1,
        "111",
        1000 * 5000000000048 + 5000000000024,
    )


def test_unsatisfiable_hard_clauses_raise(tmp_path):
    for path in (FILES / "empty_hard.wcnf", write_text(tmp_path, "h 1 0\nh -1 0\n3 2 0\n", "conflict.wcnf")):
        with pytest.raises(LonlabError, match="the hard clauses are unsatisfiable"):
            lonlab.read_dimacs(path)


def test_weighted_max_sat_sums_satisfied_weights(tmp_path):
    landscape = lonlab.read_dimacs(write_text(tmp_path, WCNF))
    for a, b, c, d in references.enumerate_solutions(4):
        assert landscape.evaluate([a, b, c, d]) == 10 * (a or not b) + 3 * (b or c) + 2 * (not a) + 4
    assert (landscape.optimum.fitness, landscape.optimum.count) == (19, 2)
    headerless = lonlab.read_dimacs(write_text(tmp_path, "h 1 -2 0\n3 2 3 0\n2 -1 0\n", "new.wcnf"))
    assert headerless.optimum.fitness == 6 + 3 + 2


@given(st.lists(st.lists(st.integers(-5, 5).filter(bool), min_size=1, max_size=4), min_size=1, max_size=8))
def test_plain_max_sat_counts_satisfied_clauses(tmp_path_factory, clauses):
    lines = [f"p cnf 5 {len(clauses)}", *(" ".join(map(str, [*clause, 0])) for clause in clauses), "%", "0"]
    landscape = lonlab.read_dimacs(write_text(tmp_path_factory.mktemp("sat"), "\r\n".join(lines)))
    satisfied = [
        sum(any(bits[abs(x) - 1] == (x > 0) for x in clause) for clause in clauses)
        for bits in references.enumerate_solutions(5)
    ]
    assert list(landscape.evaluate(references.enumerate_solutions(5))) == satisfied
    assert (
        lonlab.BlockSearch(20, 5).run(landscape, 5).runs.best_fitness.max()
        <= landscape.optimum.fitness
        == max(satisfied)
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (WCNF[:-8], "truncated"),
        (WCNF[:-9], "4 clauses are declared"),
        (WCNF.replace("-2", "-5"), "line 3: expected a literal"),
        ("1 2 0", "expected 'p cnf"),
    ],
)
def test_invalid_dimacs_raises_with_cause(tmp_path, content, message):
    with pytest.raises(LonlabError, match=message):
        lonlab.read_dimacs(write_text(tmp_path, content))


READERS = {
    PROBLEM: lambda directory, content: read_problem(directory, problem=content),
    CODOMAIN: lambda directory, content: read_problem(directory, codomain=content),
    CONFIGURATION: lambda directory, content: lonlab.read_configuration(write_text(directory, content))[0],
    WCNF: lambda directory, content: lonlab.read_dimacs(write_text(directory, content, "file.wcnf")),
    "solution fitness\n00 1\n01 2\n10 3\n11 4\n": lambda directory, content: lonlab.read_fitness_table(
        write_text(directory, content), minimize=True
    ),
}


@pytest.mark.parametrize("content", READERS, ids=["problem", "codomain", "configuration", "dimacs", "table"])
@given(st.data())
def test_corrupted_text_gives_lonlab_error_or_a_result(tmp_path_factory, content, data):
    with suppress(LonlabError):
        assert READERS[content](tmp_path_factory.mktemp("bad"), data.draw(corrupt_text(content)))
