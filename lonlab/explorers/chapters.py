"""The book's explorers. Each is `lonlab.explore` with its own steps and controls."""

from collections.abc import Mapping
from dataclasses import replace
from operator import getitem
from typing import Any

import lonlab
from lonlab._values.bits import format_bits
from lonlab.errors import LonlabError, require_int, require_type
from lonlab.experiments.task import compute_search_seed
from lonlab.explorers.calls import Call
from lonlab.explorers.controls import Control
from lonlab.explorers.explorer import Explorer
from lonlab.figures.text import format_quantity
from lonlab.landscape.blackbox import BlackBox, Problem
from lonlab.landscape.codomains import NEUTRAL_TRAP, NON_NEUTRAL_TRAP, RANDOM, Codomain
from lonlab.landscape.config import Config
from lonlab.landscape.mk_landscape import Landscape
from lonlab.landscape.optimum import format_count
from lonlab.search.base import Search
from lonlab.search.ltgomea import LTGOMEA
from lonlab.trace.trace import Trace

Searches = list[Search] | Mapping[str, Search]

_CODOMAINS = [RANDOM, NEUTRAL_TRAP, NON_NEUTRAL_TRAP, "trap", "nk-q 4", "nk-p 0.5", "random-deceptive-trap 0.5"]
_EXPLORE_HINT = "(lonlab.explore shows a LON or a trace)"
_QUESTIONS = ["1: overlap", "2: learning once", "3: explaining failure", "4: LONs of a population"]


class OverlapExplorer(Explorer):
    """Show how a search's LON changes with the overlap. Instances and runs are those of `lonlab.sweep`.

    Parameters
    ----------
    search : Search, optional
        LT-GOMEA by default. Each of its settings is a control.
    config : str, Config, Landscape or BlackBox
        The length, clique size and initial overlap; or a fixed problem.
    codomain, seed, runs
        The initial values of these controls. `runs` defaults to the search's own number.

    Examples
    --------
    >>> import lonlab
    >>> explorer = lonlab.explorers.OverlapExplorer(lonlab.ILS(), "5_4_2", runs=10)
    >>> explorer.set(overlap=0, flips=2)
    >>> str(explorer.landscape.config)
    '3_4_0'
    """

    def __init__(
        self,
        search: Search | None = None,
        config: str | Config | Problem = "19_8_4",
        codomain: str = NON_NEUTRAL_TRAP,
        *,
        seed: int = 0,
        runs: int | None = None,
    ) -> None:
        search = _validate_search(search, LTGOMEA())
        source, controls = _build_problem_controls(config, codomain, seed)
        run_count = _build_count_control(search.default_runs if runs is None else runs)
        super().__init__(source, _run_as_in_sweep, **controls, search=search, runs=run_count, title=_format_title)


class QuestionExplorer(Explorer):
    """Run a small pilot study for each of the thesis's four research questions.

    Parameters
    ----------
    seed, runs, instances
        The initial values of these controls, as in `lonlab.sweep`. Questions 3 and 4 use a single instance.
    """

    def __init__(self, *, seed: int = 0, runs: int = 20, instances: int = 5) -> None:
        super().__init__(
            _run_pilot,
            question={text: number for number, text in enumerate(_QUESTIONS, 1)},
            **_build_instance_controls(NON_NEUTRAL_TRAP, seed),
            runs=_build_count_control(runs),
            instances=_build_count_control(instances),
            title=lambda question, instance: f"{'Block search' if question == 3 else 'LT-GOMEA'}, instance {instance}",
        )


class LandscapeExplorer(Explorer):
    """Show the structure and the optimum of a clique tree, with sliders for M, k, o and b.

    Parameters
    ----------
    config : str, Config or Landscape
        The initial values of the sliders; or a fixed landscape.
    codomain, seed
        The initial values of these controls, as in `lonlab.generate`.
    """

    def __init__(
        self, config: str | Config | Landscape = "7_4_2_2", codomain: str = NEUTRAL_TRAP, *, seed: int = 0
    ) -> None:
        views = {"clique tree": lonlab.figures.clique_tree, "interaction matrix": lonlab.figures.pair_matrix}
        source: Any = config
        controls: dict[str, Any] = {}
        if not isinstance(config, Landscape):
            source, initial = _generate_from_shape, _parse_config(config)
            for name, (minimum, maximum) in {"M": (1, 40), "k": (1, 12), "o": (0, 11), "b": (1, 5)}.items():
                start = getattr(initial, name)
                controls[name] = Control(range(minimum, max(maximum, start) + 1), start)
            controls |= _build_instance_controls(codomain, seed)
        elif config.config is None:
            del views["clique tree"]
        super().__init__(
            source, lambda landscape, view: Call(view, landscape), **controls, view=views, caption=_describe_landscape
        )


class FunnelExplorer(Explorer):
    """Show how funnels depend on the settings of ILS and on the pruning threshold.

    Parameters
    ----------
    config : str, Config, Landscape or BlackBox
        The configuration of the instances, or a fixed problem.
    search : Search, optional
        By default ILS with `flips=2` and `patience=20`.
    codomain, seed, runs
        The initial values of these controls. `seed` applies to the instance and to the runs.
    """

    def __init__(
        self,
        config: str | Config | Problem = "7_4_1",
        codomain: str = RANDOM,
        *,
        search: Search | None = None,
        seed: int = 0,
        runs: int = 60,
    ) -> None:
        search = _validate_search(search, lonlab.ILS(flips=2, patience=20))
        source, controls = _build_problem_controls(config, codomain, seed, ("codomain", "instance"), fixed_overlap=True)
        if isinstance(search, lonlab.ILS):
            controls["flips"] = range(1, max(12, search.flips) + 1)
            controls["patience"] = range(1, max(200, search.patience) + 1)
        controls |= {"search": search, "runs": _build_count_control(runs)}
        super().__init__(source, _run_search, **controls, title=_format_title)


class GenerationExplorer(Explorer):
    """Show the linkage tree and the mutual information of each generation in one run of LT-GOMEA.

    Parameters
    ----------
    config : str, Config or Landscape
        The length, clique size and initial overlap; or a fixed landscape.
    search : LTGOMEA, optional
        The initial settings.
    codomain, seed
        The initial values of these controls. `seed` applies to the instance and to the run.
    """

    def __init__(
        self,
        config: str | Config | Landscape = "10_8_0",
        codomain: str = NON_NEUTRAL_TRAP,
        *,
        search: LTGOMEA | None = None,
        seed: int = 0,
    ) -> None:
        search = LTGOMEA() if search is None else search
        require_type("search", search, LTGOMEA, "an LTGOMEA")
        if isinstance(config, BlackBox):
            raise LonlabError("config must be a configuration or a Landscape, not a BlackBox, which has no cliques")
        source, controls = _build_problem_controls(config, codomain, seed, ("instance",))
        super().__init__(
            source,
            lambda problem, search, seed: _run_search(problem, search, 1, seed),
            _plot_generation,
            generation=lambda trace: range(len(trace.history[0])),
            **controls,
            view=["linkage tree", "mutual information"],
            search=Control(replace(search, record=True), folded=True),
            caption=_describe_generation,
        )


class RunExplorer(Explorer):
    """Show how a LON grows with each additional run.

    Parameters
    ----------
    config : str, Config, Landscape or BlackBox
        The length, clique size and initial overlap; or a fixed problem.
    searches : list or dict of Search, optional
        The options of the search menu; by default LT-GOMEA and block search.
    codomain, seed
        The initial values of these controls, as in `lonlab.sweep`.
    runs : int
        The maximum of the slider.
    """

    def __init__(
        self,
        config: str | Config | Problem = "19_8_4",
        codomain: str = NON_NEUTRAL_TRAP,
        *,
        searches: Searches | None = None,
        seed: int = 0,
        runs: int = 20,
    ) -> None:
        source, controls = _build_problem_controls(config, codomain, seed, ("codomain", "instance"))
        super().__init__(
            source,
            lambda problem, search, seed, instance=None: _run_as_in_sweep(problem, search, runs, seed, instance),
            lambda trace, runs: Call(trace.head, runs),
            runs=Control(range(1, require_int("runs", runs, 1) + 1), min(3, runs)),
            search=_validate_searches(searches, [LTGOMEA(), lonlab.BlockSearch()]),
            **controls,
            title=_format_title,
        )


class SearchExplorer(Explorer):
    """Show the LONs of several searches on one instance. `lons` holds all of them, and `lon` the first.

    Parameters
    ----------
    config : str, Config, Landscape or BlackBox
        The length, clique size and initial overlap; or a fixed problem.
    searches : list or dict of Search, optional
        By default LT-GOMEA, block search and ILS.
    codomain, seed, runs
        The initial values of these controls, as in `lonlab.sweep`.
    """

    def __init__(
        self,
        config: str | Config | Problem = "19_8_4",
        codomain: str = NON_NEUTRAL_TRAP,
        *,
        searches: Searches | None = None,
        seed: int = 0,
        runs: int = 20,
    ) -> None:
        source, controls = _build_problem_controls(config, codomain, seed)
        searches = _validate_searches(searches, [LTGOMEA(), lonlab.BlockSearch(), lonlab.ILS()])
        controls |= {"runs": _build_count_control(runs), "searches": Control(searches, pass_all=True)}
        super().__init__(source, _run_searches, **controls, title=_format_title)


# Controls


def _validate_search(search: Any, default: Search) -> Search:
    require_type("search", search, Search | None, f"a Search, such as lonlab.ILS() {_EXPLORE_HINT}")
    return search or default


def _validate_searches(searches: Searches | None, default: list[Search]) -> Searches:
    if searches is None:
        return default
    require_type("searches", searches, list | tuple | Mapping, "a list or a dict of searches")
    for search in searches.values() if isinstance(searches, Mapping) else searches:
        require_type("each item of searches", search, Search, "a Search, such as lonlab.ILS()")
    return searches


def _parse_config(config: Any) -> Config:
    require_type("config", config, str | Config, f"a configuration such as '19_8_4', or a problem {_EXPLORE_HINT}")
    return Config.parse(config)


def _build_count_control(count: int) -> Control:
    return Control(1, start=count, folded=True, minimum=1)


def _build_instance_controls(codomain: str, seed: int, folded: tuple[str, ...] = ()) -> dict[str, Any]:
    codomain = str(Codomain.parse(codomain))
    return {
        "codomain": Control([*_CODOMAINS, codomain], codomain, folded="codomain" in folded),
        "instance": Control(0, folded="instance" in folded, minimum=0),
        "seed": Control(0, start=seed, folded=True, minimum=0),
    }


def _build_problem_controls(
    config: str | Config | Problem, codomain: str, seed: int, folded: tuple[str, ...] = (), fixed_overlap: bool = False
) -> tuple[Any, dict[str, Any]]:
    """Return the fixed problem or the step that generates one, and its controls."""
    if isinstance(config, Landscape | BlackBox):
        return config, {"seed": Control(0, start=seed, minimum=0)}
    initial = _parse_config(config)
    configs = [initial] if fixed_overlap else lonlab.fitting_configs(initial.n_bits, initial.k, initial.b)
    labels = {option.o: f"{option.o} (M = {option.M})" for option in configs}
    overlap = Control({option.o: str(option) for option in configs}, initial.o, describe=labels.__getitem__)
    return _generate_instance, {"overlap": overlap, **_build_instance_controls(codomain, seed, folded)}


# Steps. Each returns a `Call` of a public function, which is what the explorer's code lists.


def _generate_instance(overlap: str | Config, codomain: str, seed: int, instance: int) -> Call:
    return Call(lonlab.generate, overlap, codomain, seed=seed, instance=instance)


def _generate_from_shape(M: int, k: int, o: int, b: int, codomain: str, seed: int, instance: int) -> Call:
    return _generate_instance(Config(M, k, o, b), codomain, seed, instance)


def _run_search(problem: Problem | Call, search: Search, runs: int, seed: int) -> Call:
    return Call(search.run, problem, runs=runs, seed=seed)


def _run_as_in_sweep(
    problem: Problem | Call, search: Search, runs: int, seed: int, instance: int | None = None
) -> Call:
    return _run_search(problem, search, runs, seed if instance is None else compute_search_seed(seed, instance))


def _run_searches(
    problem: Problem, searches: Mapping[str, Search], runs: int, seed: int, instance: int | None = None
) -> dict[str, Call]:
    return {name: _run_as_in_sweep(problem, search, runs, seed, instance) for name, search in searches.items()}


def _run_pilot(question: int, codomain: str, instance: int, instances: int, runs: int, seed: int) -> Call:
    search = lonlab.BlockSearch() if question in (2, 3) else LTGOMEA()
    if question > 2:
        return _run_as_in_sweep(_generate_instance("19_8_4", codomain, seed, instance), search, runs, seed, instance)
    configs, indices = list(map(str, lonlab.fitting_configs(80, 8)[:5])), range(instance, instance + instances)
    rows = Call(lonlab.sweep, search, configs, codomain, indices, runs=runs, seed=seed, progress=False)
    title = f"{search.name}, {format_quantity(runs, 'run')}"
    return Call(lonlab.figures.means, rows, "config", "successes", bounds=(0, "runs"), title=title)


def _plot_generation(trace: Trace, landscape: Landscape, generation: int, view: str) -> Call:
    title = f"Generation {generation} of {len(trace.history[0]) - 1}"
    snapshot = Call(getitem, Call(getitem, Call(getattr, trace, "history"), 0), generation)
    population = Call(getattr, snapshot, "population")
    if view == "mutual information":
        return Call(lonlab.figures.pair_matrix, landscape, Call(lonlab.mutual_information, population), title=title)
    has_tree = trace.history[0][generation].tree is not None
    tree = Call(getattr, snapshot, "tree") if has_tree else Call(lonlab.learn_linkage_tree, population)
    return Call(lonlab.figures.dendrogram, tree, landscape, title=title)


# Titles and captions


def _format_title(
    seed: int, prune: int, search: Search | None = None, overlap: str = "", codomain: str = "", instance: int = 0
) -> str:
    """Return the title of a network. A fixed problem has no `overlap`, `codomain` or `instance` control."""
    subject = f"{codomain} {overlap}, instance {instance}" if overlap else f"your problem, seed {seed}"
    return (f"{search.name} on {subject}" if search else subject) + (f", worst {prune}% pruned" if prune else "")


def _describe_landscape(landscape: Landscape) -> str:
    optimum, length = landscape.optimum, format_quantity(landscape.n_bits, "bit")
    if optimum is None or not landscape.exact:
        return f"{length}."
    bits, substrings = format_bits(optimum.solution), format_quantity(optimum.optimal_substrings, "optimal substring")
    return (
        f"{length}. Optimum {optimum.fitness:.6g}; global optima: {format_count(optimum.count)}. "
        f"The first has {substrings}: {bits[:100]}{'…' * (len(bits) > 100)}"
    )


def _describe_generation(trace: Trace, generation: int) -> str:
    history = trace.history[0]
    fitness, distinct_count = history[generation].fitness, len({row.tobytes() for row in history[generation].words})
    best_fitness = fitness.min() if trace.minimize else fitness.max()
    optimum = "" if trace.optimum is None else f" of {trace.optimum:.3f}"
    diversity = f"{distinct_count} distinct solutions"
    if distinct_count == 1:
        diversity = "all solutions are the same, so nothing is learned"
    ending = " The run ends here." if generation == len(history) - 1 else ""
    return f"Mean fitness {fitness.mean():.3f}, best {best_fitness:.3f}{optimum}; {diversity}.{ending}"
