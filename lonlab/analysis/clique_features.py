"""The features of each clique that the difficulty model uses. They are exact, and need no search."""

import numpy as np

from lonlab._jit.compilation import allocating_kernel
from lonlab.analysis.marginals import StandardizedTables
from lonlab.landscape.tables import Tables

_WEAK_BLUR, _STRONG_BLUR = 0.03, 0.12
_PERTURBATION = 0.02  # the finite difference in the log weight of a wrong bit
_INFINITE_DISTANCE = 99.0  # more flips than any clique has bits


def compute_clique_features(tables: StandardizedTables) -> dict[str, np.ndarray]:
    """Return each feature as an array by clique. Chapter 13 gives their equations."""
    flat = tables.flat
    degree = np.diff(flat.link_starts).astype(float)[flat.members]  # the clique count of each member
    sizes, is_optimal = np.diff(flat.member_starts).astype(float), tables.find_optimal_mask()
    optimal_count = tables.sum_tables(is_optimal)
    weakly_blurred, strongly_blurred = tables.blur_values(_WEAK_BLUR), tables.blur_values(_STRONG_BLUR)

    def sum_members(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, flat.member_starts[:-1], dtype=float)

    def compute_distance_to_optimal(flip_costs: np.ndarray) -> np.ndarray:
        return _apply_distance_transform(flat, np.where(is_optimal, 0, _INFINITE_DISTANCE), flip_costs)

    features = {
        "size": sizes,
        "own_bits": sum_members(1 / degree),
        "private_bits": sum_members(degree == 1),
        "crowding": sum_members(np.log(degree)) / sizes,
        "busiest": np.full(len(sizes), np.log(degree.max())),
        "length": np.full(len(sizes), np.log(len(flat.link_starts) - 1)),
        "peak": tables.find_table_maxima(tables.values),
        "tied_peaks": np.log(tables.sum_tables(tables.is_maximum)),
        "smoothness": tables.sum_tables(strongly_blurred**2) / (tables.sum_tables(tables.values**2) + 1e-12),
        "choices": np.log(optimal_count),
        "value": tables.sum_tables(tables.values * is_optimal) / optimal_count,
        "blurred_value": tables.sum_tables(strongly_blurred * is_optimal) / optimal_count,
    }
    distance = compute_distance_to_optimal(np.ones(len(degree)))
    is_far, has_optimal_links = distance >= 2, compute_distance_to_optimal(1.0 * (degree > 1)) == 0
    wrong_bits = compute_distance_to_optimal(1 / degree)  # a shared bit counts once in the sum over the cliques
    stages = {
        "early": tables.values,
        "middle": 2.5 * weakly_blurred,
        "late": 8 * weakly_blurred,
        "blurred": 10 * strongly_blurred,
    }

    def compute_log_odds(probabilities: np.ndarray) -> np.ndarray:
        optimal, far = tables.sum_tables(probabilities * is_optimal), tables.sum_tables(probabilities * is_far)
        return np.log((optimal + 1e-30) / (far + 1e-30))

    for stage, log_weights in stages.items():
        probabilities = tables.compute_marginals(log_weights)
        for name, event in (("right", is_optimal), ("far", is_far), ("links", has_optimal_links)):
            features[f"{stage}_{name}"] = np.log(tables.sum_tables(probabilities * event) + 1e-9)
        features[f"{stage}_distance"] = tables.sum_tables(probabilities * distance)
        if stage in ("early", "middle"):
            perturbed = tables.compute_marginals(log_weights - _PERTURBATION * wrong_bits)
            change = compute_log_odds(perturbed) - compute_log_odds(probabilities)
            features[f"{stage}_step"] = np.log1p(np.maximum(change, 0) / _PERTURBATION)
    return features


@allocating_kernel
def _apply_distance_transform(tables: Tables, distances: np.ndarray, flip_costs: np.ndarray) -> np.ndarray:
    """Set each entry to the minimum, over its table, of an entry's distance plus the cost of the flips to it."""
    for clique in range(len(tables.score_starts) - 1):
        table = distances[tables.score_starts[clique] : tables.score_starts[clique + 1]]
        bit = len(table)
        for flip_cost in flip_costs[tables.member_starts[clique] : tables.member_starts[clique + 1]]:
            bit //= 2
            for block in range(0, len(table), 2 * bit):
                for entry in range(block, block + bit):
                    if_zero, if_one = table[entry], table[entry + bit]
                    table[entry] = min(if_zero, if_one + flip_cost)
                    table[entry + bit] = min(if_one, if_zero + flip_cost)
    return distances
