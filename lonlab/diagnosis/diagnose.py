"""`diagnose_search`: run a search, rerun it with one setting changed, and name the cause of its failures."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lonlab._base.threads import get_worker_count
from lonlab.analysis.solution_comparison import parse_solution
from lonlab.diagnosis.ablations import (
    RESERVED_NAMES,
    Ablation,
    Substring,
    choose_budget,
    compare_successes,
    enlarge_population,
    increase_limits,
    plant_substrings,
    supply_linkage_sets,
)
from lonlab.diagnosis.measurements import measure_runs
from lonlab.diagnosis.reference import Reference, choose_reference, find_best_solution
from lonlab.diagnosis.result import NO_FAILURE, NO_SINGLE_CAUSE, Diagnosis
from lonlab.diagnosis.supply import enable_recording
from lonlab.errors import LonlabError, require_choice, require_int, require_type
from lonlab.landscape.blackbox import Problem, require_problem
from lonlab.search.base import Search
from lonlab.search.ltgomea import LTGOMEA
from lonlab.search.settings import get_settings
from lonlab.trace.trace import Trace

_MIN_MISSING_SHARE = 0.25  # of the failed runs, for a substring to be planted


def diagnose_search(
    search: Search,
    problem: Problem,
    reference: ArrayLike | None = None,
    runs: int = 20,
    seed: int = 0,
    *,
    variants: Mapping[str, Mapping[str, Any]] | None = None,
    budget: int | None = None,
    rerun: bool = True,
    workers: int | None = None,
    progress: bool | None = None,
) -> Diagnosis:
    """Run a search, measure where its runs get stuck, and test what would help.

    The reruns have the same seed and equal budgets. Each changes one setting: the limits that ended the runs,
    `restart`, an integer setting named `population`, `population_size` or `donors`, and for `LTGOMEA` also `fos`
    and `start`. A change is effective if it removes two thirds of its control's failures and passes a sign test,
    which takes at least 6 failures. The populations of an `LTGOMEA` are analysed unless they might exceed 4 GiB.

    Parameters
    ----------
    search
        Any search on bits, including your own.
    problem
        A `Landscape` of any treewidth, or a `BlackBox` over bits whose function is deterministic. The blocks of a black
        box are estimated by flipping groups of bits in the reference, so interactions that cancel there are missed.
    reference
        A best known solution. A run succeeds if it is at least as good. The default is the nearest exact optimum, or
        else the best solution that any run found. In that case a stated optimum still determines success.
        If its complement is as good, as in MAX-CUT, each run is compared with the nearer of the two.
    runs, seed
        As for `Search.run`, which makes the same runs.
    variants
        Further reruns: by name, the settings to change, such as ``{"stronger": {"flips": 10}}``.
    budget
        The evaluations of each rerun; at least twice those of the longest run. The default is 100,000, but between
        4 and 32 times those of a mean run; between 3 and 32 times if the optimum is unknown.
    rerun
        False only measures the runs, and so names no cause.
    workers, progress
        As for `Search.run`.

    Returns
    -------
    Diagnosis
        It prints as a few sentences, and has the `cause`, a `figure` and the tables behind them.

    Raises
    ------
    LonlabError
        If an argument is invalid, and in the cases of `Search.run`.

    Examples
    --------
    >>> import lonlab
    >>> traps = lonlab.generate("6_5_0", "deceptive-trap")
    >>> lonlab.diagnose_search(lonlab.LTGOMEA(200, fos="univariate"), traps).cause
    'linkage'
    """
    require_type("search", search, Search, "a Search, such as lonlab.LTGOMEA()")
    require_problem(problem)
    require_type("rerun", rerun, bool | np.bool_, "True or False")
    given_bits = None if reference is None else parse_solution("reference", reference, problem)
    if given_bits is not None and np.isinf(problem.evaluate(given_bits)):
        raise LonlabError("reference is a forbidden solution; its fitness must be finite")
    user_ablations = _parse_variants(search, variants)
    gomea = search if isinstance(search, LTGOMEA) and not search._overrides_one_run else None
    recording_search = enable_recording(gomea, problem, require_int("runs", runs, 1)) if gomea else search
    baseline = recording_search.run(problem, runs, seed, workers, progress)
    budget = choose_budget(problem, baseline.runs.evaluations, budget)
    reruns = _Reruns(search, problem, baseline, budget, workers, progress)
    chosen = choose_reference(problem, given_bits, [baseline])
    has_target = given_bits is not None or problem.optimum is not None  # otherwise a rerun may find a better reference
    if rerun and not (has_target and chosen.get_successes(baseline).all()):
        reruns.add_uninformed(user_ablations)
        chosen = choose_reference(problem, given_bits, reruns.traces.values())
    tables = measure_runs(search, baseline, chosen)
    problem.end_run()
    if rerun and gomea and len(tables["blocks"]):
        reruns.add("linkage", supply_linkage_sets(problem, tables["blocks"]))
        substrings = _find_absent_substrings(tables)
        reruns.add("supply", plant_substrings(gomea, substrings) if substrings else None)
    ablations = reruns.tabulate(chosen)
    return Diagnosis(
        cause=_select_cause(ablations, tables, list(user_ablations)),
        reference_source=chosen.source,
        reference_fitness=chosen.fitness,
        target=chosen.target,
        best=find_best_solution(reruns.traces.values()),
        budget=reruns.budget,
        trace=baseline,
        ablations=ablations,
        **tables,
    )


def _parse_variants(search: Search, variants: Mapping[str, Mapping[str, Any]] | None) -> dict[str, Ablation]:
    require_type("variants", variants, Mapping | None, "a dict of settings by name")
    for name, settings in (variants or {}).items():
        if not isinstance(name, str) or name in (*RESERVED_NAMES, NO_FAILURE, NO_SINGLE_CAUSE):
            raise LonlabError(f"a key of variants must be a string that is not a built-in cause, not {name!r}")
        require_type(f"variants[{name!r}]", settings, Mapping, "a dict of settings")
        for setting in settings:
            require_choice(f"setting in variants[{name!r}]", setting, get_settings(search))
        replace(search, **settings)  # raises for an invalid value before anything runs
    return {name: Ablation(name, settings) for name, settings in (variants or {}).items()}


class _Reruns:
    """The traces of one search on one problem, by ablation."""

    def __init__(
        self, search: Search, problem: Problem, baseline: Trace, budget: int, workers: int | None, progress: bool | None
    ) -> None:
        self._search, self._problem, self._progress, self.budget = search, problem, progress, budget
        self._workers = workers or (None if search.calls_python(problem) else get_worker_count(None))
        self.traces, self._descriptions, self._control = {"baseline": baseline}, {"baseline": "as given"}, "restarts"

    def add(self, name: str, ablation: Ablation | None, restart: bool = True) -> None:
        """Run `ablation`. It restarts by default, because a search that stops early would not spend its budget."""
        if ablation is not None:
            baseline = self.traces["baseline"]
            settings: dict[str, Any] = {"max_evaluations": self.budget, "stop_at_optimum": True, "restart": restart}
            search = replace(self._search, **settings | dict(ablation.settings))
            # A variant may add code that is not thread-safe.
            workers = self._workers if name in RESERVED_NAMES else None
            self.traces[name] = search.run(self._problem, baseline.n_runs, baseline.seed or 0, workers, self._progress)
            self._descriptions[name] = ablation.description

    def add_uninformed(self, user_ablations: Mapping[str, Ablation]) -> None:
        """Run the ablations that need no reference."""
        search, runs = self._search, self.traces["baseline"].runs
        factor = self.budget / max(runs.evaluations.mean(), 1)
        self.add("budget", increase_limits(search, runs.stop_reason, factor), search.restart)
        extended = self.traces.get("budget")
        if extended and extended.runs.stop_reason.isin(["optimum", "max_evaluations"]).all():
            self._control = "budget"  # restarts would repeat these runs
        else:
            self.add("restarts", Ablation("restarts", {}))
        self.add("population", enlarge_population(search, factor))
        for name, ablation in user_ablations.items():
            self.add(name, ablation)

    def tabulate(self, reference: Reference) -> pd.DataFrame:
        """Return `Diagnosis.ablations`."""
        successes, rows = {name: reference.get_successes(trace) for name, trace in self.traces.items()}, []
        for name, trace in self.traces.items():
            control = "baseline" if name in ("baseline", "budget", "restarts") else self._control
            row = {"ablation": name, "change": self._descriptions[name], "control": control}
            comparison = compare_successes(successes[name], successes[control])
            rows.append(row | comparison | {"evaluations": trace.by_run.evaluations.mean()})
        return pd.DataFrame(rows).set_index("ablation")


def _find_absent_substrings(tables: dict[str, pd.DataFrame]) -> list[Substring]:
    """Return the substrings that many failed runs lack, if the initial populations mostly lacked them too.

    Planting substrings that were there also helps, but only by biasing the population towards the reference.
    A landscape's are taken by clique, since a block that spans many cliques is in no random population.
    """
    table = tables["cliques"] if len(tables["cliques"]) else tables["blocks"]
    table, references = table[table.status.notna() & (table.status != "acquired")], tables["runs"].reference.tolist()
    substrings = [
        (tuple(variables), tuple(int(references[run][variable]) for variable in variables))
        for run, variables in zip(table.run, table.variables, strict=True)
    ]
    counts, min_count = Counter(substrings), max(_MIN_MISSING_SHARE * len(tables["escapes"]), 2)
    initial_copies = table.initial_copies[np.array([counts[item] >= min_count for item in substrings], bool)]
    are_absent = (initial_copies == 0).sum() > len(initial_copies) / 2
    return [substring for substring, count in counts.items() if count >= min_count and are_absent]


def _select_cause(ablations: pd.DataFrame, tables: dict[str, pd.DataFrame], variant_names: list[str]) -> str:
    """Return the first cause that the measurements support. Changes that need no reference come first."""
    failure_count, effective = len(tables["escapes"]), set(ablations.index[ablations.effective])
    if not failure_count:
        return NO_FAILURE
    largest_blocks = tables["blocks"].drop_duplicates("run")
    control_rate = ablations.rate.get("restarts", ablations.rate.get("budget", 1))
    if largest_blocks["flat"].sum() > failure_count / 2 and control_rate < 0.5:
        effective.add("needle")
    causes = ["budget", *variant_names, "population", "needle", "linkage", "supply", "restarts"]
    return next((cause for cause in causes if cause in effective), NO_SINGLE_CAUSE)
