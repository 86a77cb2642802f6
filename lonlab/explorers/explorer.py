"""`explore` and `Explorer`: a figure that is recomputed when its controls change."""

from collections.abc import Callable, Mapping

import plotly.graph_objects as go

from lonlab.errors import LonlabError, require_type
from lonlab.explorers.inputs import find_option
from lonlab.explorers.pipeline import Pipeline, Step
from lonlab.explorers.session import Session
from lonlab.figures.assembly import copy_figure
from lonlab.figures.display import build_static_output, get_figure_mode
from lonlab.landscape.mk_landscape import Landscape
from lonlab.lon.network import LON
from lonlab.trace.trace import Trace

Source = LON | Trace | Mapping[str, LON | Trace] | Step
Text = str | Callable[..., str] | None

# Running only the explorer's cell fails in a new kernel, because it uses the variables of earlier cells.
RUN_HINT = "For the live explorer, choose Run All Cells in the Run menu."


def explore(
    source: Source, /, *steps: Step, title: Text = None, caption: Text = None, **controls: object
) -> "Explorer":
    """Show a network in a notebook, or add controls to a function that computes one.

    A click on a node shows its solution, runs and neighbours, and its cliques if the problem is a landscape.

    Parameters
    ----------
    source : LON, Trace, dict of them, or function
        What to show. A function receives the controls that its parameters name. It returns a LON, a trace, a dict of
        them, a plotly figure, or the input of the next step.
    *steps : function
        Each receives the previous result as its first argument, and controls by name. A parameter named `landscape`,
        `trace` or `lon` that is not a control receives the latest result of that type. Results are cached on the
        assumption that equal arguments give equal results. The cache holds the current results and up to 256 MiB of
        earlier ones.
    title : str or function, optional
        The title of a network's figure. A function receives controls by name.
    caption : str or function, optional
        A line above the figure. A function receives controls by name, and may also name `landscape`, `trace` and `lon`.
    **controls
        A list, 1-D array, range or dict creates a slider or a menu, with at most 10,000 options unless it is a range.
        It starts at the default of its parameter, or else at the first option. A dict shows its keys, and the function
        receives the value. A bool, number or string creates a box.

        A search creates a widget per setting, in which an empty box means None, and a list or dict of searches adds a
        menu. A control with a setting's name replaces that widget. Settings are prefixed with the control's name, as in
        `search_patience`, if there are several searches or a name conflicts.

        A function receives its step's input and returns the options; when they change, the control moves to the
        nearest one. Any other value is passed on unchanged. An invalid value in a widget shows an error, and the figure
        is not updated until it is corrected.

        `view`, `prune` (the percentage of worst nodes to drop) and `stretch` set how a network is drawn initially.

    Returns
    -------
    Explorer
        It is displayed if it is the last line of a cell. It computes nothing until it is displayed or a result is read.

    Examples
    --------
    >>> import lonlab
    >>> def run_search(overlap, search):
    ...     return search.run(lonlab.generate(f"4_4_{overlap}"), runs=5)
    >>> explorer = lonlab.explore(run_search, overlap=[0, 1, 2], search=lonlab.ILS(flips=2))
    >>> explorer.set(overlap=2, flips=3, view="cmlon")
    >>> explorer.landscape.n_bits, explorer.lon.runs
    (10, 5)
    """
    return Explorer(source, *steps, title=title, caption=caption, **controls)


class Explorer:
    """The return type of `lonlab.explore`, with the same parameters.

    Reading a result blocks until it is computed, and raises the error of a step that fails.

    Examples
    --------
    >>> import lonlab
    >>> explorer = lonlab.explore(lonlab.generate, lonlab.exact_lon, config=["3_3_1", "4_3_1"])
    >>> explorer.set(config="4_3_1")
    >>> print(explorer.code)
    import lonlab
    <BLANKLINE>
    landscape = lonlab.generate(config='4_3_1')
    lon = lonlab.exact_lon(landscape)
    figure = lonlab.plot(lon)
    lonlab.show(figure)
    """

    def __init__(
        self, source: Source, /, *steps: Step, title: Text = None, caption: Text = None, **controls: object
    ) -> None:
        get_title = None if title is None else _to_text_function("title", title)
        get_caption = _to_text_function("caption", caption or "")
        self._session = Session(Pipeline(source, steps, controls, get_title, get_caption))

    @property
    def choices(self) -> dict[str, object]:
        """The current value of each control."""
        return dict(self._session.choices)

    def set(self, /, **choices: object) -> None:
        """Set controls from code. If any value is invalid, raise `LonlabError` and change none.

        Parameters
        ----------
        **choices
            The new value of each control. None clears an optional setting, such as `max_evaluations`.
        """
        session = self._session
        previous_choices, result = session.choices, session.result
        if choices and choices.keys() <= session.pipeline.view_inputs.keys() and result and not result.uses_view_inputs:
            raise LonlabError(f"{min(choices)} has no effect, because the explorer's last step returns a figure")
        session.update_choices(choices)
        if dependent_names := [name for name in choices if session.pipeline.inputs[name].get_options]:
            try:
                options = session.wait_for_result().options
                keys = {name: find_option(name, options[name], choices[name]) for name in dependent_names}
                session.update_choices(keys)
            except LonlabError:
                session.replace_choices(previous_choices)
                raise

    def click(self, node: int, panel: int = 0) -> str:
        """Select a node from code, and return the HTML that is shown beside the figure.

        The description lists at most 20 runs, 9 neighbours in each direction, 200 cliques and 4,000 characters.

        Parameters
        ----------
        node : int
            The node's index in the network.
        panel : int
            The network's index, if there are several.
        """
        return self._session.select_node(self._session.wait_for_result(), panel, node)

    def cancel(self) -> None:
        """Cancel the running job, as the Cancel button does.

        A step that is not inside one of lonlab's searches gets a `KeyboardInterrupt` after one second.
        """
        self._session.cancel_jobs()

    def wait(self) -> None:
        """Block until the figure for the current choices is ready."""
        self._session.wait_for_result()

    @property
    def figure(self) -> go.Figure:
        """A copy of the figure."""
        return copy_figure(self._session.wait_for_result().figure)

    @property
    def code(self) -> str:
        """The calls that computed the figure, as code to paste into a cell of the same notebook.

        It has one line per step, refers to functions and objects by their names in the notebook, and overwrites no
        variable. An object without a name, such as a lambda, appears as `lonlab.explorers.kept(1)`. A step that returns
        a `Call` is listed as that call.
        """
        return self._session.format_code(self._session.wait_for_result())

    @property
    def lon(self) -> LON | None:
        """The network as it is drawn, after pruning and compression; the first one if there are several."""
        return self._session.wait_for_result().lon

    @property
    def lons(self) -> dict[str, LON]:
        """Every network in the figure, by name."""
        return self._session.wait_for_result().lons

    @property
    def trace(self) -> Trace | None:
        """The trace that `lon` was mined from."""
        return self._session.wait_for_result().trace

    @property
    def landscape(self) -> Landscape | None:
        """The figure's landscape, if it has one."""
        return self._session.wait_for_result().landscape

    def __repr__(self) -> str:
        return f"<{type(self).__name__} with controls {', '.join(self._session.choices)}>"

    def _ipython_display_(self) -> None:
        from IPython.display import display

        if get_figure_mode() == "live":
            from lonlab.explorers.view import View  # ipywidgets is slow to import, and only live mode needs it

            View(self._session, RUN_HINT)
        else:
            figure = self.figure
            names = ", ".join(input.name for input in self._session.list_active_inputs() if not input.folded)
            hint = RUN_HINT + (f" Its main controls: {names}." if names else "")
            display({"text/markdown": f"*{hint}*"}, raw=True)
            display(build_static_output(figure), raw=True)


def _to_text_function(name: str, text: str | Callable[..., str]) -> Callable[..., str]:
    if callable(text):
        return text
    require_type(name, text, str, "a string or a function")
    return lambda: text
