"""The command `run`."""

import gc
from typing import Annotated

from typer import Argument, Option

from lonlab.cli.arguments import create_search, load_problems, parse_configurations
from lonlab.cli.options import Codomains, Difficulty, FileFormat, Instances, OutputDirectory, Scheduler, Seed, Workers
from lonlab.errors import LonlabError


def run_sweep(
    algorithm: Annotated[
        str, Argument(help="lt-gomea, p3, block-search, ils, or your own as module:Class or file.py:Class.")
    ],
    problems: Annotated[
        list[str],
        Argument(
            metavar="PROBLEM...",
            help="M_k_o[_b], a configuration file, a problem file or directory, or your own as module:name.",
        ),
    ],
    out: OutputDirectory,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="A setting of the search; may be repeated.")
    ] = None,
    codomain: Codomains = None,
    instances: Instances = 10,
    difficulty: Difficulty = None,
    file_format: FileFormat = None,
    runs: Annotated[int | None, Option(help="Runs per instance. [default: the search's own]")] = None,
    seed: Seed = 0,
    version: Annotated[str | None, Option(help="A label that is part of every stored result's key.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run one search on many problems. Run it again to resume."""
    from lonlab.experiments.executors import connect_dask_client
    from lonlab.experiments.grid import Grid
    from lonlab.experiments.sweep import run_grid

    gc.freeze()  # skips the libraries' objects at exit; the user's code, imported next, is collected as usual
    search, grid, used_names = create_search(algorithm, settings or []), Grid(version), set[str]()
    for source in dict.fromkeys(problems):
        if (loaded := load_problems(source, file_format)) is None:
            configs, codomains = parse_configurations(source, codomain)
            grid.add_tasks(search, configs, codomains, instances, difficulty=difficulty, runs=runs, seed=seed)
            continue
        if codomain:
            raise LonlabError(f"--codomain applies to generated problems, but {source} contains complete problems")
        if not used_names.isdisjoint(loaded):
            loaded = {f"{source} {name}": problem for name, problem in loaded.items()}
        used_names.update(loaded)
        grid.add_tasks(search, loaded, [], instances, difficulty=difficulty, runs=runs, seed=seed)
    with connect_dask_client(scheduler) as executor:
        results = run_grid(grid, out=out, workers=workers, executor=executor, progress=True)
    metrics = results[["runs", "successes", "best_fitness", "sinks", "vertices"]].astype(float)
    print(metrics.groupby([results.codomain, results.config], sort=False).mean().round(2).to_string())
