"""The latency of `diagnose_search` with its defaults at 80 bits."""

from collections.abc import Iterator
from functools import partial

import lonlab
from benchmarks.targets import format_row
from benchmarks.timing import format_duration, measure_seconds


def measure_rows() -> Iterator[dict[str, str]]:
    trap = lonlab.generate("13_8_2", "deceptive-trap-non-neutral")
    cases = {
        "LT-GOMEA on the non-neutral trap 13_8_2": (lonlab.LTGOMEA(), trap),
        "LT-GOMEA on random tables 37_8_6": (lonlab.LTGOMEA(), lonlab.generate("37_8_6", "random")),
        "LT-GOMEA on random NK, 80 bits, high treewidth": (
            lonlab.LTGOMEA(),
            lonlab.nk_landscape(80, 5, neighbours="random"),
        ),
        "ILS on the non-neutral trap 13_8_2": (lonlab.ILS(), trap),
        "block search on the same": (lonlab.BlockSearch(), trap),
        "P3 on the same": (lonlab.P3(), trap),
    }
    for description, (search, problem) in cases.items():
        lonlab.diagnose_search(search, problem, runs=1, progress=False)  # loads the kernels
        seconds = measure_seconds(partial(lonlab.diagnose_search, search, problem, progress=False), repeats=1)
        yield format_row(f"`diagnose_search` of {description}", format_duration(seconds))
