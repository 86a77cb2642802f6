"""Predict how hard a landscape is for default LT-GOMEA.

A run succeeds if it solves every clique. A small neural network maps a clique's features to its `hurdle`, the
negative log probability of solving it. Chapter 13 fits the weights, and tests them on other settings.
"""

from functools import cache

import numpy as np
import pandas as pd

from lonlab._base.resources import DATA
from lonlab.analysis.clique_features import compute_clique_features
from lonlab.analysis.marginals import StandardizedTables
from lonlab.errors import LonlabError, require_type
from lonlab.landscape.mk_landscape import Landscape

# The range in which the model was tested against real runs.
MAX_BITS = 320
MAX_CLIQUE_SIZE = 12
MAX_EXTRA_CLIQUES = 3  # beyond one per bit
MAX_TABLE_DEVIATION = 7  # of one table, in mean standard deviations
MAX_ENTRY_DEVIATION = 28  # of one entry from its table's mean, likewise
MAX_MINIMUM_FRACTION = 0.92  # the fraction of entries at their table's minimum
_MAX_SYMMETRIC_BITS = 20  # short landscapes can be symmetric by chance


@cache
def _load_weights() -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
    """Return the feature names, and each hidden unit's input weights, intercept and output weight."""
    table = pd.read_csv(DATA / "difficulty-model.csv")
    features = table.loc[:, "intercept":].iloc[:, 1:]
    return list(features), features.to_numpy(), table.intercept.to_numpy(), table.output.to_numpy()


def _reject_if(is_untested: bool, description: str) -> None:
    if is_untested:
        raise LonlabError(
            f"difficulty was not tested on {description}, so it makes no prediction; run the search instead"
        )


def _standardize_tested_tables(landscape: Landscape) -> StandardizedTables:
    """Return the standardized tables, or raise if `landscape` is outside the range that the model was tested on."""
    require_type("landscape", landscape, Landscape, "a Landscape, whose cliques are known")
    n_bits, sizes = landscape.n_bits, np.diff(landscape.flat.member_starts)
    _reject_if(n_bits > MAX_BITS, f"more than {MAX_BITS} bits (here {n_bits:,})")
    _reject_if(sizes.max() > MAX_CLIQUE_SIZE, f"cliques of more than {MAX_CLIQUE_SIZE} bits (here {sizes.max()})")
    _reject_if(len(sizes) > n_bits + MAX_EXTRA_CLIQUES, f"more cliques than bits (here {len(sizes):,} and {n_bits})")
    _reject_if(not np.diff(landscape.flat.link_starts).all(), "variables that are in no clique")
    tables = StandardizedTables(landscape)
    _reject_if(
        tables.deviations.max() > MAX_TABLE_DEVIATION,
        f"a table with over {MAX_TABLE_DEVIATION} times the mean standard deviation",
    )
    _reject_if(
        np.abs(tables.values).max() > MAX_ENTRY_DEVIATION, f"outliers of over {MAX_ENTRY_DEVIATION} standard deviations"
    )
    if tables.deviations.any():
        scores, varies = landscape.flat.scores, tables.broadcast_to_entries(tables.deviations > 0)
        is_minimum = scores == tables.broadcast_to_entries(-tables.find_table_maxima(-scores))
        _reject_if(
            is_minimum[varies].mean() > MAX_MINIMUM_FRACTION, f"tables that are over {MAX_MINIMUM_FRACTION:.0%} flat"
        )
        complements = tables.broadcast_to_entries(tables.starts[:-1] + tables.starts[1:] - 1) - np.arange(len(scores))
        is_symmetric = n_bits > _MAX_SYMMETRIC_BITS and (scores == scores[complements]).all()
        _reject_if(is_symmetric, "tables that stay the same when all bits are flipped")
    return tables


def _predict_hurdles(features: dict[str, np.ndarray]) -> np.ndarray:
    names, weights, intercept, output = _load_weights()
    activations = np.column_stack([features[name] for name in names]) @ weights.T + intercept
    return np.logaddexp(0, activations[:, 0] + np.tanh(activations[:, 1:]) @ output[1:])


def explain_difficulty(landscape: Landscape) -> pd.DataFrame:
    """Return each clique's contribution to `difficulty`, and the features behind it.

    Parameters
    ----------
    landscape
        As for `difficulty`.

    Returns
    -------
    DataFrame
        A row per clique. The `hurdle`s sum to the difficulty, and `chance` is exp(-hurdle), the predicted probability
        of solving that clique. The other columns are the clique's features, which chapter 13 defines.

    Examples
    --------
    >>> import lonlab
    >>> reasons = lonlab.explain_difficulty(lonlab.generate("19_8_4", "deceptive-trap"))
    >>> len(reasons), list(reasons)[:3]
    (19, ['hurdle', 'chance', 'size'])
    """
    features = compute_clique_features(_standardize_tested_tables(landscape))
    hurdle = _predict_hurdles(features)
    return pd.DataFrame({"hurdle": hurdle, "chance": np.exp(-hurdle), **features}).rename_axis("clique")


def difficulty(landscape: Landscape) -> float:
    """Return minus the logarithm of the predicted success rate of default LT-GOMEA: higher is harder.

    The prediction comes from the tables and their exact optima; no search is run. Outside the range in which it was
    tested against real runs, it raises LonlabError.

    Parameters
    ----------
    landscape
        Up to 320 bits, in at most about as many cliques of up to 12 bits, with a small treewidth. The tables must be of
        similar scale, without penalties, and neither nearly flat nor symmetric under flipping all bits.

    Returns
    -------
    float
        exp(-difficulty) is the predicted probability that one run finds a global optimum.

    Examples
    --------
    >>> import lonlab, math
    >>> math.exp(-lonlab.difficulty(lonlab.generate("10_8_0"))) > 0.9
    True
    """
    return float(_predict_hurdles(compute_clique_features(_standardize_tested_tables(landscape))).sum())
