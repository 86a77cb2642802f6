import math

import numpy as np
import pytest

import lonlab
from benchmarks.escape import solve_escape_milp
from lonlab.analysis import escape as escape_module

TRAP = "deceptive-trap-non-neutral"


def create_random_case(seed):
    """Return a landscape, a solution, all solutions, and their fitness summed without lonlab."""
    rng = np.random.default_rng(seed)
    n_bits = int(rng.integers(1, 17))
    cliques = [rng.permutation(n_bits)[: rng.integers(1, 6)] for _ in range(rng.integers(1, 14))]
    if seed % 4 == 0:
        generated = lonlab.generate(["7_4_2_2", "4_4_0", "5_4_1_3", "12_5_4"][seed // 4 % 4], seed=seed)
        n_bits, cliques = generated.n_bits, generated.cliques
    tables = [rng.integers(-1, rng.choice([2, 4, 1000]), 2 ** len(clique)).astype(float) for clique in cliques]
    for table in tables if seed % 3 == 0 else []:
        table[1:][rng.random(len(table) - 1) < 0.25] = -np.inf
    solutions = (np.arange(2**n_bits)[:, None] >> np.arange(n_bits)[::-1] & 1).astype(np.int8)
    fitness = sum(t[solutions[:, c] @ 2 ** np.arange(len(c))[::-1]] for c, t in zip(cliques, tables, strict=True))
    index = rng.integers(2**n_bits) if seed % 2 else np.argsort(-fitness)[min(rng.integers(6), 2**n_bits - 1)]
    return lonlab.Landscape(cliques, tables, n_bits=n_bits), solutions[index], solutions, fitness


def compute_brute_force_profile(solution, solutions, fitness):
    distances = (solutions != solution).sum(axis=1)
    return np.array([fitness[distances == distance].max() for distance in range(len(solution) + 1)])


def remove_decomposition(landscape):
    """Return a copy that behaves as if its treewidth were too large."""
    copy = lonlab.Landscape(landscape.cliques, landscape.tables, n_bits=landscape.n_bits)
    vars(copy)["decomposition"] = None
    return copy


@pytest.mark.parametrize("seed", range(120))
def test_profiles_and_escapes_equal_brute_force_on_the_path_to_the_optimum(seed):
    landscape, solution, solutions, fitness = create_random_case(seed)
    problems = [(landscape, 1), (remove_decomposition(landscape), 1)]
    if landscape.n_bits <= 10:
        problems += [(lonlab.BlackBox(-fitness, minimize=True), -1)]
        problems += [(lonlab.BlackBox(landscape.evaluate, landscape.n_bits, vectorized=True), 1)]
    while solution is not None:
        expected = compute_brute_force_profile(solution, solutions, fitness)
        distance = int(np.argmax(expected > expected[0])) or None
        assert lonlab.compute_escape_profile(landscape, solution).best_fitness.tolist() == expected.tolist()
        for problem, sign in problems:
            profile = lonlab.compute_escape_profile(problem, solution, max_distance=3)
            assert (sign * profile.best_fitness).tolist() == expected[:4].tolist()
            escape = lonlab.find_escape(problem, solution)
            assert (escape.distance, escape.lower_bound, escape.exact) == (distance, distance or math.inf, True)
            if distance:
                assert sign * escape.fitness == expected[distance] == landscape(escape.solution)
                assert escape.variables.tolist() == np.flatnonzero(escape.solution != solution).tolist()
                limited = lonlab.find_escape(problem, solution, max_distance=distance - 1)
                assert (limited.distance, limited.lower_bound, limited.exact) == (None, distance, False)
        solution = escape.solution


@pytest.mark.parametrize("seed", range(60))
def test_bounds_contain_the_distance_and_the_reference_gives_its_smallest_improving_subset(seed, monkeypatch):
    landscape, solution, solutions, fitness = create_random_case(seed)
    reference, wide = solutions[fitness.argmax()], remove_decomposition(landscape)
    black_box = lonlab.BlackBox(lambda rows: -landscape(rows), landscape.n_bits, minimize=True, vectorized=True)
    distances, is_better = (solutions != solution).sum(axis=1), fitness > landscape(solution)
    if not is_better.any():
        assert lonlab.find_escape(wide, solution, reference=reference, budget=0).distance is None
        return
    is_subset = ((solutions == solution) | (solutions == reference)).all(axis=1)
    escape = lonlab.find_escape(wide, solution, reference=reference, budget=0)
    assert escape.distance == distances[is_better & is_subset].min()
    monkeypatch.setattr(escape_module, "_MAX_SUBPROBLEM_ENTRIES", 0)
    for problem in (wide, black_box):
        for budget in (0, 5, 40):
            escape = lonlab.find_escape(problem, solution, reference=reference, budget=budget)
            assert escape.lower_bound <= distances[is_better].min() <= escape.distance <= (reference != solution).sum()
            assert landscape(escape.solution) > landscape(solution)
            assert escape.evaluations <= budget


@pytest.mark.parametrize(("config", "codomain"), [("13_8_2", "random"), ("26_5_2", TRAP), ("26_5_2_3", "random")])
def test_distance_equals_the_milp_at_80_bits(config, codomain):
    landscape = lonlab.generate(config, codomain)
    solution = np.zeros(80, np.int8)
    while (escape := lonlab.find_escape(landscape, solution)).distance < 5:
        solution = escape.solution
    assert escape.distance == solve_escape_milp(landscape, solution)


def test_escape_across_a_whole_chain():
    chain = lonlab.Landscape([[i, i + 1] for i in range(299)], [[1000, 0, 0, 1001]] * 299)
    assert lonlab.find_escape(chain, "0" * 300).distance == 300


def test_state_limit_reduces_the_radius_and_then_leaves_bounds(monkeypatch):
    minimize_loss = escape_module.minimize_loss_by_distance

    def limit_radius(*arguments):
        losses, nearest = minimize_loss(*arguments)
        return losses[: 0 if arguments[-1] > 10 else None], nearest

    monkeypatch.setattr(escape_module, "minimize_loss_by_distance", limit_radius)
    short, long = (lonlab.Landscape([[i, i + 1] for i in range(n - 1)], [[99, 0, 0, 100]] * (n - 1)) for n in (8, 40))
    assert (
        lonlab.find_escape(lonlab.Landscape(short.cliques, short.tables, n_bits=40), "0" * 40, budget=0).distance == 8
    )
    assert lonlab.find_escape(long, "0" * 40, budget=0).lower_bound == 10
    assert lonlab.find_escape(long, "0" * 40).distance == 40


@pytest.mark.parametrize("codomain", ["random", "nk-q 2"])
@pytest.mark.parametrize("neighbours", ["adjacent", "random"])
def test_profile_of_nk_landscape_equals_brute_force(neighbours, codomain):
    landscape = lonlab.nk_landscape(14, 3, neighbours, codomain)
    solutions = np.arange(2**14)[:, None] >> np.arange(14) & 1
    expected = compute_brute_force_profile(solutions[77], solutions, landscape(solutions))
    assert lonlab.compute_escape_profile(landscape, solutions[77]).best_fitness.tolist() == expected.tolist()


def test_rounding_error_is_no_improvement_on_a_black_box():
    values = {0: 0.3, 1: 0.1 + 0.2, 2: 0.4}
    assert lonlab.find_escape(lonlab.BlackBox(lambda bits: values[bits.sum()], 2), "00").distance == 2


def test_black_box_is_called_within_the_budget():
    calls = []
    escape = lonlab.find_escape(lonlab.BlackBox(lambda bits: calls.append(1) or 0, 30), "0" * 30, budget=500)
    assert (escape.lower_bound, escape.evaluations, len(calls)) == (3, 500, 501)


def test_high_treewidth_gives_bounds():
    landscape = lonlab.nk_landscape(60, 5, "random")
    solution = np.zeros(60, np.int8)
    while (escape := lonlab.find_escape(landscape, solution, budget=20_000)).distance:
        solution = escape.solution
    profile = lonlab.compute_escape_profile(landscape, solution)
    assert (landscape.optimum, escape.exact, escape.lower_bound, len(profile)) == (None, False, 4, 4)
    assert profile.best_fitness.idxmax() == 0


def test_reference_that_differs_in_unused_variables():
    landscape = remove_decomposition(lonlab.Landscape([[0, 1]], [[9, 4, 4, 10]], n_bits=4))
    assert lonlab.find_escape(landscape, "0000", reference="1111", budget=0).variables.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"solution": "000"}, "must have 8 bits"),
        ({"solution": ["0" * 8] * 2}, "solution must be one solution"),
        ({"reference": ["0" * 8] * 2}, "reference must be one solution"),
        ({"max_distance": -1}, "max_distance must be at least 0"),
        ({"budget": 1.5}, "budget must be an integer"),
    ],
)
def test_invalid_argument_raises(arguments, message):
    with pytest.raises(lonlab.LonlabError, match=message):
        lonlab.find_escape(lonlab.generate("2_4_0"), **{"solution": "0" * 8} | arguments)


def test_oversized_profile_raises():
    with pytest.raises(lonlab.LonlabError, match="the limit is 3"):
        lonlab.compute_escape_profile(lonlab.BlackBox(sum, 80), "0" * 80, max_distance=4)
    with pytest.raises(lonlab.LonlabError, match="max_distance=30,001 needs more than"):
        lonlab.compute_escape_profile(lonlab.generate("30000_2_1"), "0" * 30_001)


def test_better_reference_disproves_a_stated_optimum():
    problem = lonlab.BlackBox(sum, 4, optimum=3)
    assert lonlab.find_escape(problem, "0111", reference="1110").lower_bound == np.inf
    assert lonlab.find_escape(problem, "0111", reference="1111").distance == 1
