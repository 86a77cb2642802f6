"""Random landscapes: CliqueTreeMk (thesis, section 3.2.1) and NK."""

import numpy as np

from lonlab.errors import require_choice, require_int
from lonlab.landscape.codomains import RANDOM, Codomain
from lonlab.landscape.config import MAX_CLIQUE_SIZE, Config, require_table_memory
from lonlab.landscape.mk_landscape import MAX_BITS, Landscape


def _create_rng(seed: int, *spawn_key: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(require_int("seed", seed, 0, 2**128), spawn_key=spawn_key))


def generate_clique_tree_mk(
    config: str | Config, codomain: str = RANDOM, seed: int = 0, instance: int = 0
) -> Landscape:
    """Return a CliqueTreeMk landscape. Its cliques do not depend on `codomain`, so codomains share their trees."""
    parameters, distribution = Config.parse(config), Codomain.parse(codomain)
    require_int("the number of bits", parameters.n_bits, 1, MAX_BITS)
    rng = _create_rng(
        seed, require_int("instance", instance, 0), parameters.M, parameters.k, parameters.o, parameters.b
    )
    cliques = _sample_clique_tree(parameters, rng)
    tables = distribution.sample_tables(parameters.M, parameters.k, rng)
    return Landscape(cliques, tables, config=parameters, codomain=str(distribution))


def _sample_clique_tree(config: Config, rng: np.random.Generator) -> np.ndarray:
    """Return the variables of each clique. A child takes `o` random variables of its parent, then new ones."""
    M, k, o = config.M, config.k, config.o
    variables = rng.permutation(config.n_bits)
    new_variables = variables[k:].reshape(M - 1, k - o).tolist()
    separator_positions = rng.permuted(np.tile(np.arange(k), (M - 1, 1)), axis=1)[:, :o].tolist()
    cliques = [variables[:k].tolist()]
    for child in range(M - 1):
        parent = cliques[child // config.b]
        cliques.append([parent[position] for position in separator_positions[child]] + new_variables[child])
    return np.array(cliques)


def nk_landscape(n_bits: int, K: int, neighbours: str = "adjacent", codomain: str = RANDOM, seed: int = 0) -> Landscape:
    """Return an NK landscape, in which subfunction i depends on variable i and K others.

    Parameters
    ----------
    n_bits, K
        The number of variables, and of neighbours that each has.
    neighbours
        "adjacent" for the next K around the ring, or "random".
    codomain
        The distribution of the tables, as for `generate`.
    seed
        The same seed gives the same landscape.

    Returns
    -------
    Landscape

    Examples
    --------
    >>> import lonlab
    >>> lonlab.nk_landscape(4, 1).cliques.tolist()
    [[0, 1], [1, 2], [2, 3], [3, 0]]
    """
    require_int("n_bits", n_bits, 1, MAX_BITS)
    require_int("K", K, 0, min(n_bits, MAX_CLIQUE_SIZE) - 1)
    require_choice("neighbours", neighbours, ("adjacent", "random"))
    require_table_memory(f"an NK landscape with n_bits={n_bits:,} and K={K}", n_bits, K + 1)
    distribution, rng = Codomain.parse(codomain), _create_rng(seed, n_bits, K)
    offsets = np.tile(np.arange(K + 1), (n_bits, 1))
    if neighbours == "random":
        for row in offsets:
            row[1:] = 1 + rng.choice(n_bits - 1, K, replace=False)
    cliques = (np.arange(n_bits)[:, None] + offsets) % n_bits
    return Landscape(cliques, distribution.sample_tables(n_bits, K + 1, rng), codomain=str(distribution))
