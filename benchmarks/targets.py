"""The latency of commands, explorers and interrupts."""

import gc
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import lonlab
from benchmarks.timing import format_duration, measure_process, measure_seconds
from lonlab.figures.export.files import render_figure

CONFIGS = ("10_8_0", "13_8_2", "19_8_4", "25_8_5", "37_8_6")
CODOMAINS = ("random", "deceptive-trap", "deceptive-trap-non-neutral")
FIRST_LON = "import lonlab; lonlab.mine(lonlab.LTGOMEA().run(lonlab.generate('19_8_4'))).metrics()"


def format_row(work: str, measurement: str) -> dict[str, str]:
    return {"Work": work, "Measured": measurement}


def format_process(*arguments: object, **environment: str) -> str:
    duration, megabytes = measure_process(*arguments, **environment)
    return f"{format_duration(duration)}, {megabytes:,.0f} MB"


def measure_interrupt_delay(work: Callable[[], Any]) -> float:
    """Return the seconds from Ctrl-C until the call has returned and its threads have ended."""
    thread_count, start = threading.active_count(), time.perf_counter()
    threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with suppress(KeyboardInterrupt):
        work()
        raise RuntimeError("the job finished before the interrupt at 1 s")
    while threading.active_count() > thread_count:
        time.sleep(0.001)
    return time.perf_counter() - start - 1


def measure_slider_moves() -> list[float]:
    """Return the seconds of each move. An explorer's job ends with the JSON that is sent to the browser."""
    explorer = lonlab.explorers.OverlapExplorer(seed=1)  # with another seed, no move below is cached
    explorer.wait()
    gc.collect()  # the imports have made a full collection due, which takes as long as a move

    def move_slider(codomain: str, overlap: int) -> None:
        explorer.set(seed=0, codomain=codomain, overlap=overlap)
        explorer.wait()

    return [measure_seconds(partial(move_slider, *choice), 1) for choice in product(CODOMAINS, (0, 2, 4, 5, 6))]


def measure_process_rows(directory: Path) -> Iterator[dict[str, str]]:
    # These run first, because a child process inherits the peak memory of its parent.
    cache = {"NUMBA_CACHE_DIR": str(directory / "cache")}
    yield format_row("`lonlab --help`", format_duration(measure_process("-m", "lonlab", "--help")[0]))
    yield format_row("First LON after installation, compilation included", format_process("-c", FIRST_LON, **cache))
    yield format_row("First LON in a later process", format_process("-c", FIRST_LON, **cache))
    reproduce = ("-m", "lonlab", "reproduce", "--out")
    yield format_row(
        "`lonlab reproduce`, compiling the other searches", format_process(*reproduce, directory / "cold", **cache)
    )
    yield format_row("`lonlab reproduce`", format_process(*reproduce, directory / "warm", **cache))
    yield format_row(
        "`lonlab reproduce` again, on its stored results", format_process(*reproduce, directory / "warm", **cache)
    )
    exact_lon_program = "import lonlab; lonlab.exact_lon(lonlab.generate('{}'), 'basin-transition')"
    measure_process("-c", exact_lon_program.format("3_3_1"))
    yield format_row(
        "Exact basin-transition LON, 20 bits, as a process", format_process("-c", exact_lon_program.format("6_5_2"))
    )
    yield format_row(
        "Exact basin-transition LON, 24 bits, as a process", format_process("-c", exact_lon_program.format("7_6_3"))
    )


def measure_rows() -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        yield from measure_process_rows(directory)
        trace = lonlab.BlockSearch(patience=20).run(lonlab.generate("10_8_0"), 64_000)
        yield format_row(
            f"Mining {len(trace.node):,} steps, with all metrics",
            format_duration(measure_seconds(lambda: lonlab.mine(trace).metrics())),
        )
        lonlab.write_trace(trace, directory / "trace.csv")
        read_seconds = measure_process("-m", "lonlab", "mine", directory / "trace.csv", "--maximize")[0]
        yield format_row(
            f"`lonlab mine` on those as {len(trace.node) - 64_000:,} rows of CSV", format_duration(read_seconds)
        )
    for search in (lonlab.LTGOMEA(), lonlab.BlockSearch(), lonlab.ILS()):
        sweep = partial(
            lonlab.sweep,
            search,
            "9_6_3" if search.name == "ils" else "19_8_4",
            instances=100 if search.name == "ils" else 20,
        )
        ratio = measure_seconds(partial(sweep, workers=1)) / measure_seconds(partial(sweep, workers=2))
        yield format_row(f"Two workers against one, sweep of {search.name}", f"{ratio:.2f}×")
    run = partial(lonlab.LTGOMEA().run, lonlab.generate("19_8_4"), 100)
    ratio = measure_seconds(partial(run, workers=1)) / measure_seconds(partial(run, workers=2))
    yield format_row("Two workers against one, 100 runs of lt-gomea in one call", f"{ratio:.2f}×")
    assert lonlab.generate("9_8_4").optimum.count  # compiles
    for codomain in ("random", "deceptive-trap"):
        large_landscape = lonlab.generate("100000_8_4", codomain)
        count_seconds = measure_seconds(lambda large_landscape=large_landscape: large_landscape.optimum.count, 1)
        yield format_row(f"Optimum of 100,000 cliques with its exact count, {codomain}", format_duration(count_seconds))
    instances = [
        lonlab.generate(config, codomain, 0, n) for config in CONFIGS for codomain in CODOMAINS for n in range(10)
    ]
    lonlab.count_local_optima(instances[0])
    slowest = max(measure_seconds(partial(lonlab.count_local_optima, landscape), 1) for landscape in instances)
    yield format_row("Counting local optima, slowest of chapter 7's 150 instances", format_duration(slowest))
    move_seconds = measure_slider_moves()
    yield format_row(
        "Chapter 7's 15 slider moves, until the figure is serialized: median and slowest",
        f"{format_duration(median(move_seconds))}, {format_duration(max(move_seconds))}",
    )
    lon = lonlab.mine(trace.head(1200))
    draw_seconds = measure_seconds(lambda: render_figure(lonlab.plot(lonlab.mine(trace.head(1200))), "png", 1))
    yield format_row(
        f"A LON of {len(lon):,} nodes, laid out, thinned and drawn in a browser", format_duration(draw_seconds)
    )
    long_landscape, landscape_24_bits = lonlab.generate("199_8_4"), lonlab.generate("7_6_3")
    lonlab.ILS().run(long_landscape, 1), lonlab.BlockSearch(5, 1).run(long_landscape, 1)  # compiles
    jobs = [
        partial(lonlab.LTGOMEA(6000).run, long_landscape),
        partial(lonlab.BlockSearch().run, long_landscape, 6000),
        partial(lonlab.ILS().run, long_landscape, 10_000),
        partial(lonlab.exact_lon, landscape_24_bits),
        partial(lonlab.count_local_optima, lonlab.generate("5000_8_5")),
    ]
    yield format_row(
        "Slowest of five interrupts of large jobs", format_duration(max(map(measure_interrupt_delay, jobs)))
    )
