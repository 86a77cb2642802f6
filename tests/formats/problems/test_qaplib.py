import pytest

import lonlab

INSTANCE = "3\n\n0 1 0\n0 0 2\n3 0 0\n\n0 5 6\n4 0 7\n8 9 0\n"


def read_instance(directory, solution=None, instance=INSTANCE, **options):
    (directory / "three.dat").write_text(instance)
    if solution is not None:
        (directory / "three.sln").write_text(solution)
    return lonlab.read_qaplib(directory / "three.dat", **options)


@pytest.mark.parametrize("instance", [INSTANCE, "3 -20 38\n0 1 0 0 0\n2 3 0 0 0 5 6 4\n0 7 8 9 0"])
def test_cost_permutes_the_second_matrix(tmp_path, instance):
    problem = read_instance(tmp_path, instance=instance)
    costs = [problem.evaluate(permutation) for permutation in ([0, 1, 2], [1, 2, 0], [2, 0, 1], [1, 0, 2])]
    assert costs == [5 + 2 * 7 + 3 * 8, 7 + 2 * 8 + 3 * 5, 8 + 2 * 5 + 3 * 7, 4 + 2 * 6 + 3 * 9]
    assert (problem.minimize, problem.optimum) == (True, None)
    with pytest.raises(lonlab.LonlabError, match="permutation of 0 to 2"):
        problem.evaluate([1, 2, 3])


@pytest.mark.parametrize("solution", ["3 38\n2 3 1\n", "3 38\n1 2 0", "3 38\n3,1,\n2\n", "3 40\n2 3 1"])
def test_optimum_is_the_cost_of_the_solution_or_its_inverse(tmp_path, solution):
    assert read_instance(tmp_path, solution).optimum.fitness == 38
    assert read_instance(tmp_path, solution, optimum=30).optimum.fitness == 30


@pytest.mark.parametrize(
    ("instance", "solution", "message"),
    [
        (INSTANCE, "3 38\n1 2 3", "states a cost of 38, but its permutation costs 43"),
        (INSTANCE, "3 38\n1 1 3", "does not contain a permutation of size 3"),
        (INSTANCE, "4 38\n1 2 3 4", "line 2: expected 5 numbers"),
        (INSTANCE[:-3], None, "truncated"),
        (INSTANCE + "1 2 3\n", None, "expected the end of the file"),
        (INSTANCE.replace("7", "7.5"), None, "line 8: expected two 3-by-3 matrices of integers"),
        ("100000\n", None, "from 1 to 1,000"),
        ("1\n4000000000\n4000000000", None, r"2\^53"),
    ],
)
def test_invalid_file_raises_with_cause(tmp_path, instance, solution, message):
    with pytest.raises(lonlab.LonlabError, match=message):
        read_instance(tmp_path, solution, instance)
