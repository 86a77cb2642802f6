"""Plots of runtime distributions, of scalability, and of the convergence of a sampled LON's metrics."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from lonlab.errors import LonlabError, require_choice
from lonlab.figures.charts import estimates, lines
from lonlab.figures.charts.data import Options, prepare_chart
from lonlab.figures.charts.facets import Series, draw_chart
from lonlab.figures.provenance import get_table_provenance
from lonlab.figures.theme import Spec, assign_colours
from lonlab.lon.locations import Location
from lonlab.races.entries import Grouping, Results
from lonlab.races.metric_intervals import settling
from lonlab.races.runtimes import hitting_times, runtimes
from lonlab.races.scalability import fit_scaling, get_scaling_groups
from lonlab.trace.hitting_times import Target
from lonlab.trace.trace import Trace

_MAX_STEPS = 500
_DEFAULT_METRICS = ("success_rate", "sink_strength", "optimum_pagerank", "vertices", "sinks", "funnels")


def plot_runtimes(
    results: Results, target: Target = None, *, by: Grouping = None, title: str = "Runtime distribution"
) -> go.Figure:
    """Plot the fraction of runs that have reached the target, against their evaluations (the ECDF).

    Parameters
    ----------
    results, target, by
        As for `runtimes`. Each group of `by` gets a panel.
    title : str
        The title of the figure.

    Returns
    -------
    plotly.graph_objects.Figure
        A line for each search, which ends where its longest run did.

    Examples
    --------
    >>> import lonlab
    >>> trace = lonlab.ILS(flips=2).run(lonlab.BlackBox(sum, 4, optimum=4), runs=3)
    >>> float(lonlab.plot_runtimes({"ils": trace}).data[0].y[-1])
    1.0
    """
    runs = hitting_times(results, target, by=by)
    group_columns = list(runs.columns[: runs.columns.get_loc("search")])
    runs["panel"] = [_format_panel_title(row) for row in runs[group_columns].to_dict("records")] or ""
    start = max(runs.evaluations.min(), 1) / 1.5
    series = runs.groupby(["panel", "search"], sort=False)
    steps = pd.concat(_compute_ecdf(rows, start).assign(panel=panel, search=search) for (panel, search), rows in series)
    run_counts = " to ".join(f"{count:,}" for count in sorted({series.size().min(), series.size().max()}))
    target_label = "the optimum" if target is None else "the target" if callable(target) else f"fitness {target:.15g}"
    figure = lines(
        steps,
        "evaluations",
        "share",
        "search",
        steps=True,
        split="panel" if group_columns else None,
        log="evaluations",
        bounds=(0, 1),
        labels={"share": f"share of runs at {target_label}"},
        title=title,
        note=f"{run_counts} run{'' if run_counts == '1' else 's'} per line. A line ends where its longest run did.",
    )
    return figure.update_layout(meta=get_table_provenance(results) if isinstance(results, pd.DataFrame) else {})


def _format_panel_title(group: dict) -> str:
    """Join the values of `group`. A number is preceded by its column name, and a missing value is omitted."""
    values = {column: value for column, value in group.items() if pd.notna(value)}
    return (
        ", ".join(value if isinstance(value, str) else f"{column} {value}" for column, value in values.items())
        or "other"
    )


def _compute_ecdf(runs: pd.DataFrame, start: float) -> pd.DataFrame:
    """Return the fraction of `runs` that have succeeded, at up to `_MAX_STEPS` hitting times and at both ends."""
    times = np.sort(runs.evaluations[runs.success].clip(lower=1))
    step_times = times[np.linspace(0, len(times) - 1, min(len(times), _MAX_STEPS)).round().astype(int)]
    evaluations = np.unique([start, *step_times, max(runs.evaluations.max(), 1)])
    return pd.DataFrame({"evaluations": evaluations, "share": np.searchsorted(times, evaluations, "right") / len(runs)})


def plot_scalability(
    rows: pd.DataFrame, target: Target = None, *, by: Grouping = None, title: str = "Scalability"
) -> go.Figure:
    """Plot the expected running time against the length on logarithmic axes, with the fits of `fit_scaling`.

    Parameters
    ----------
    rows, target, by
        As for `fit_scaling`. Each group of `by` gets a panel.
    title : str
        The title of the figure.

    Returns
    -------
    plotly.graph_objects.Figure
        The legend gives each search's exponent, with its interval if there is one panel. A length without a success
        is an open triangle at the lower bound of its ERT.

    Examples
    --------
    >>> import lonlab
    >>> rows = lonlab.sweep(lonlab.P3(), ["5_4_0", "10_4_0", "20_4_0"], "deceptive-trap", instances=5, runs=5)
    >>> lonlab.plot_scalability(rows).layout.xaxis.type
    'log'
    """
    groups = get_scaling_groups(rows, by)
    fits = fit_scaling(rows, target, by=groups).reset_index()
    table = runtimes(rows, target, by=[*groups, "n_bits"]).reset_index()
    table = table.merge(fits, on=[*groups, "search"], suffixes=("", "_exponent"))
    table["panel"] = [_format_panel_title(row) for row in table[groups].to_dict("records")] or ""
    exponents = table.drop_duplicates(["panel", "search"])
    template = "{exponent:.2f}" if groups else "{exponent:.2f} [{low_exponent:.2f}, {high_exponent:.2f}]"
    texts = [template.format(**row) if row["lengths"] > 1 else "no fit" for row in exponents.to_dict("records")]
    legend = exponents.assign(text=texts).groupby("search").text.agg("; ".join)
    colours = {
        f"{name}: {legend[name]}": colour for name, colour in assign_colours(list(table.search.unique()), None).items()
    }
    # Equal budgets give equal lower bounds, whose triangles stay visible only if they are nested.
    table["marker_size"] = 3 + 7 * (table.successes == 0).groupby([table.panel, table.n_bits]).cumsum()
    table["search"] += ": " + table.search.map(legend)
    note = "The legend gives the fitted exponents. Intervals are at 95%."
    if not table.successes.all():
        note += " An open triangle is a lower bound: no run succeeded, and the fit omits it."
    labels = {"n_bits": "length (bits)", "expected_evaluations": "ERT (evaluations)"}
    options: Options = {"log": list(labels), "labels": labels, "colours": colours, "title": title, "note": note}
    chart = prepare_chart(
        table, "n_bits", "expected_evaluations", "search", options | {"split": "panel" if groups else None}
    )
    figure = draw_chart(chart, _build_scaling_traces, {"expected_evaluations": ["low", "high"]})
    return figure.update_layout(meta=get_table_provenance(rows))


def _build_scaling_traces(series: Series) -> list[Spec]:
    """Return the estimates, the fitted line and the lower bounds of one search."""
    solved, unsolved = series.rows.query("successes > 0"), series.rows.query("successes == 0")
    lengths, ert, low, high = solved[["n_bits", "expected_evaluations", "low", "high"]].to_numpy(float).T
    points = series.build_scatter(lengths, ert, "markers")
    points["error_y"] = {"type": "data", "array": high - ert, "arrayminus": ert - low, "thickness": 1.2, "width": 0}
    line = series.build_scatter(lengths, (solved.coefficient * lengths**solved.exponent).to_numpy(), "lines")
    bounds = series.build_scatter(unsolved.n_bits.to_numpy(), unsolved.low.to_numpy(), "markers")
    triangles = {"symbol": "triangle-up-open", "size": unsolved.marker_size.tolist(), "opacity": 1}
    bounds |= {"marker": bounds["marker"] | triangles, "showlegend": solved.empty, "cliponaxis": False}
    return [points, line | {"showlegend": False, "hoverinfo": "skip"}, bounds]


def plot_settling(
    trace: Trace,
    metrics: str | Sequence[str] | None = None,
    *,
    location: Location | None = None,
    title: str = "The LON's metrics as runs are added",
) -> go.Figure:
    """Plot which metrics of a sampled LON have converged, and which still grow with the runs.

    Parameters
    ----------
    trace, location
        As for `metric_intervals`.
    metrics : str or list of str, optional
        Rows of `metric_intervals`. By default three proportions and three counts.
    title : str
        The title of the figure.

    Returns
    -------
    plotly.graph_objects.Figure
        A panel for each metric.

    Examples
    --------
    >>> import lonlab
    >>> trace = lonlab.ILS(flips=2, patience=10).run(lonlab.generate("6_4_1"), runs=7)
    >>> lonlab.plot_settling(trace, "vertices").layout.xaxis.type
    'log'
    """
    table = settling(trace, location=location)
    available = list(table.metric.unique())
    if metrics is None:
        metrics = [name for name in _DEFAULT_METRICS if name in available]
    names = list(metrics) if isinstance(metrics, list | tuple) else [metrics]
    if not names:
        raise LonlabError(f"metrics is empty; choose from {', '.join(available)}")
    for name in names:
        require_choice("metric", name, available)
    selected = table.set_index("metric").loc[list(dict.fromkeys(names))].reset_index()
    return estimates(
        selected.assign(metric=selected.metric.str.replace("_", " ")),
        "runs",
        "value",
        band=True,
        split="metric",
        share_y=False,
        log="runs",
        bounds=(0, None),
        labels={"value": ""},
        title=title,
        note="The LON of the first runs. A band is the 95% interval for the mean over samples of that many runs.",
    )
