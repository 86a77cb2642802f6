"""Run an explorer's steps in order, each only if its arguments have changed."""

import inspect
from collections.abc import Callable, Collection, Hashable, Mapping
from functools import partial

import plotly.graph_objects as go

from lonlab.errors import LonlabError
from lonlab.explorers.cache import StepCache
from lonlab.explorers.calls import Call
from lonlab.explorers.controls import Control, build_arguments, combine_arguments
from lonlab.explorers.inputs import Choices, build_options, find_nearest_option, get_option_value
from lonlab.explorers.network_steps import VIEW_INPUTS, VIEWS_2D, is_network, list_network_steps
from lonlab.explorers.pipeline_result import PipelineResult
from lonlab.landscape.blackbox import BlackBox
from lonlab.landscape.mk_landscape import Landscape
from lonlab.lon.network import LON
from lonlab.search.base import Search
from lonlab.trace.trace import Trace

Step = Callable[..., object]

_RESULT_TYPES = {"landscape": Landscape, "trace": Trace, "lon": LON}  # by the parameter name that requests one


class Pipeline:
    """An explorer's steps, the arguments that each receives, and the cache of their values."""

    def __init__(
        self, source: object, steps: tuple[Step, ...], controls: Mapping[str, object], title: Step | None, caption: Step
    ) -> None:
        self._initial_values, functions = _split_source(source, steps)
        self._caption = caption
        self.cache = StepCache()
        signatures = [_Signature(step, bool(index or self._initial_values)) for index, step in enumerate(functions)]
        defaults = {name: default for signature in signatures for name, default in signature.defaults.items()}
        self.view_inputs = {input.name: input for input in VIEW_INPUTS if input.name not in defaults}

        controls = dict(controls)
        for name, input in self.view_inputs.items():
            start = controls.pop(name, input.initial_choice)
            controls[name] = Control(input.options, start, input.label, describe=input.format_option)
        used_names = {*defaults, "landscape", *self.view_inputs}
        extra_names = [name for name in controls if name not in used_names]
        available_names = [*controls, "title"] if title else controls
        self._steps = [(item.function, item.select_names(available_names, extra_names)) for item in signatures]
        self._caption_names = _Signature(caption).select_names([*available_names, *_RESULT_TYPES])
        title_names = _Signature(title).select_names(controls) if title else []
        used_names.update(title_names, self._caption_names, *(names for _, names in self._steps))
        self.arguments = build_arguments(controls, defaults, used_names)
        if title:
            title_arguments = {name: self.arguments[name] for name in title_names}
            self.arguments["title"] = combine_arguments(lambda values: title(**values), title_arguments)
        self.inputs = {input.name: input for argument in self.arguments.values() for input in argument.inputs}

    def run_steps(self, choices: Choices, before_step: Callable[[set[str]], None]) -> PipelineResult:
        """Compute the figure. `before_step` receives the inputs that the next step depends on, and may raise."""
        result = PipelineResult(dict(choices), list(self._initial_values))
        cache, previous_token = self.cache, None
        dependencies: set[str] = set()

        def run_step(function: Step, kwargs: Mapping[str, object], key: Hashable) -> None:
            nonlocal previous_token
            before_step(set(dependencies))
            args, step_index = result.values[-1:], len(result.statements)
            entry = cache.get_entry((previous_token, id(function), key), step_index, partial(function, *args, **kwargs))
            previous_token, result.figure_json = entry.token, entry.figure_json
            result.statements.append((entry.deferred or Call(function, *args, **kwargs), entry.value))
            result.values.append(entry.value)

        for function, names in self._steps:
            kwargs = self._resolve_arguments(names, result)
            inputs = [input.name for name in names if name in self.arguments for input in self.arguments[name].inputs]
            dependencies.update(inputs)
            run_step(function, kwargs, tuple(result.choices[name] for name in inputs))
        if not isinstance(source := result.values[-1], go.Figure):
            result.uses_view_inputs = True
            if "view" in self.view_inputs and isinstance(source, Mapping):
                result.options["view"] = VIEWS_2D
            settings: Choices = {input.name: input.initial_choice for input in VIEW_INPUTS}
            settings |= self._resolve_arguments(self.arguments.keys() & {"title", *self.view_inputs}, result)
            for function, kwargs in list_network_steps(source, settings):
                run_step(function, kwargs, tuple(kwargs.items()))
        if "landscape" in self.arguments:
            result.landscape_argument = self._resolve_arguments(["landscape"], result)["landscape"]
        control_names = [name for name in self._caption_names if name in self.arguments]
        requested_results = {name: getattr(result, name) for name in self._caption_names if name not in control_names}
        result.caption = str(self._caption(**self._resolve_arguments(control_names, result), **requested_results))
        return result

    def _resolve_arguments(self, names: Collection[str], result: PipelineResult) -> dict[str, object]:
        values: dict[str, object] = {}
        for name in names:
            if name not in self.arguments:
                if (value := result.find_latest(_RESULT_TYPES[name])) is not None:
                    values[name] = value
            elif name in self.inputs and (get_options := self.inputs[name].get_options):
                values[name] = _resolve_dependent_input(name, get_options, result)
            else:
                values[name] = self.arguments[name].get_value(result.choices)
        return values


def _resolve_dependent_input(name: str, get_options: Step, result: PipelineResult) -> object:
    """Compute the options of the input `name`, move it to the nearest one, and return that option's value."""
    if not result.values:
        raise LonlabError(
            f"the control {name} is a function, which needs the result of a previous step, and there is none; "
            f"to pass a function as an argument, write {name}=[function]"
        )
    if name not in result.options:
        result.options[name] = build_options(name, get_options(result.values[-1]))
        result.choices[name] = find_nearest_option(result.options[name], result.choices[name])
    return get_option_value(result.options[name], result.choices[name])


def _split_source(source: object, steps: tuple[Step, ...]) -> tuple[list[object], list[Step]]:
    """Return the initial values and the steps. `source` belongs to the steps if it is a function."""
    if isinstance(source, Landscape | BlackBox | Search):  # a problem is callable, but is not a step
        if not steps:
            raise LonlabError(
                f"source is a {type(source).__name__}, which needs a step; "
                "or pass search.run(problem) or lonlab.exact_lon(problem)"
            )
    elif callable(source):
        return [], [source, *steps]
    elif not steps and not is_network(source):
        raise LonlabError(
            f"source must be a LON, a trace, a dict of them or a function, not {type(source).__name__}; "
            "lonlab.mine reads files and tables"
        )
    return [source], list(steps)


class _Signature:
    """The parameters of a function that an explorer passes by keyword."""

    def __init__(self, function: Step, receives_previous: bool = False) -> None:
        self.function, self._receives_previous = function, receives_previous
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):
            raise LonlabError(f"a step must be a function with a signature, not {type(function).__name__}") from None
        self._name = getattr(function, "__name__", "the function")
        if receives_previous and not parameters:
            raise LonlabError(f"{self._name} needs a first parameter, for the result of the previous step")
        self._accepts_kwargs = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
        self.defaults = {
            parameter.name: parameter.default
            for parameter in parameters[receives_previous:]
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        }

    def select_names(self, control_names: Collection[str], extra_names: Collection[str] = ()) -> list[str]:
        """Return the keywords to pass. They include `extra_names` if the function accepts `**kwargs`."""
        available_names = {*control_names, *(_RESULT_TYPES if self._receives_previous else ())}
        for name, default in self.defaults.items():
            if name not in available_names and default is inspect.Parameter.empty:
                raise LonlabError(f"the parameter {name!r} of {self._name} needs a control, such as {name}=[1, 2]")
        names = [name for name in self.defaults if name in available_names]
        return [*names, *extra_names] if self._accepts_kwargs else names
