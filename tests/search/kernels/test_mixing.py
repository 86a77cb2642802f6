import numpy as np
import pytest

import lonlab


@pytest.mark.parametrize("sizes", [[3] * 5, [2, 5, 1, 4, 3, 2], [4] * 7, [14] * 4, [15, 15, 15, 2], [17, 3, 2]])
def test_partial_evaluation_matches_full_evaluation_for_any_clique_sizes(sizes):
    rng = np.random.default_rng(0)
    cliques = [rng.choice(18, size, replace=False) for size in sizes]
    landscape = lonlab.Landscape(cliques, [rng.integers(1, 50, 2**size) for size in sizes], n_bits=20)
    trace = lonlab.LTGOMEA(25, hill_climb=sizes[0] == 2, forced_improvement=True, record=True).run(landscape, 2)
    for generation in trace.history[0] + trace.history[1]:
        assert (landscape.evaluate(generation.population) == generation.fitness).all()
