"""Convert the keywords of `explore` to inputs, and the user's choices to the arguments of steps."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from lonlab.errors import LonlabError, require_type
from lonlab.explorers.inputs import (
    Choices,
    Input,
    build_options,
    get_option_value,
    is_option_collection,
    to_python_scalar,
)
from lonlab.search.base import Search
from lonlab.search.settings import Setting, convert_settings, describe_settings

_UNFOLDED_SETTING_COUNT = 2
_EXCLUDED_SETTINGS = {"record"}  # it changes what a trace stores, not the search


@dataclass(frozen=True)
class Control:
    """A control of `lonlab.explore` with additional settings.

    Parameters
    ----------
    values : list, range, dict, bool, int, float, str, Search or function
        Anything that `explore` accepts as a control.
    start : optional
        The initial option.
    label : str, optional
        The text beside the widget; by default the control's name.
    folded : bool
        Whether the widget is under "More settings".
    describe : function
        Returns the label of an option.
    minimum : int or float, optional
        The smallest value that a box for a number accepts.
    pass_all : bool
        For a list or dict of searches: show no menu, and pass all of them to the step as a dict by name.

    Examples
    --------
    >>> import lonlab
    >>> length = lonlab.explorers.Control(range(8, 17), start=12, label="length")
    >>> lonlab.explore(lambda n: lonlab.exact_lon(lonlab.nk_landscape(n, 3)), n=length).choices["n"]
    12
    """

    values: object
    start: object = None
    label: str = ""
    folded: bool = False
    describe: Callable[[Any], str] = str
    minimum: float | None = None
    pass_all: bool = False


@dataclass(frozen=True)
class Argument:
    """The inputs of one keyword of `explore`, and the function that computes its value from their choices."""

    inputs: tuple[Input, ...]
    get_value: Callable[[Choices], Any]


def build_arguments(
    keywords: Mapping[str, object], defaults: Mapping[str, object], parameter_names: set[str]
) -> dict[str, Argument]:
    """Return an argument for each keyword in `parameter_names`. Any other keyword must name a search's setting."""
    controls = {name: value if isinstance(value, Control) else Control(value) for name, value in keywords.items()}
    overrides = {name: control for name, control in controls.items() if name not in parameter_names}
    search_count = sum(isinstance(control.values, Search) for control in controls.values())
    arguments = {}
    for name, control in controls.items():
        if name in overrides:
            continue
        if control.pass_all:
            arguments[name] = combine_arguments(dict, _build_searches(name, control.values, has_menu=False))
        elif isinstance(control.values, Search):
            has_conflict = any(field.name in controls.keys() & parameter_names for field in fields(control.values))
            prefix = f"{name}_" if has_conflict or search_count > 1 else ""
            arguments[name] = _build_search(control.values, prefix, control.folded, overrides)
        else:
            arguments[name] = _build_argument(name, control, defaults.get(name))
    input_names = {input.name for argument in arguments.values() for input in argument.inputs}
    if unused_names := overrides.keys() - input_names:
        raise LonlabError(f"no function has a parameter {min(unused_names)!r}, and no search has such a setting")
    return arguments


def combine_arguments(function: Callable[[dict], object], arguments: Mapping[Any, Argument]) -> Argument:
    """Return the argument whose value is `function` applied to the dict of the values of `arguments`."""
    inputs = tuple(input for argument in arguments.values() for input in argument.inputs)
    return Argument(inputs, lambda choices: function({key: item.get_value(choices) for key, item in arguments.items()}))


def _wrap_input(input: Input) -> Argument:
    if (options := input.options) is None:
        return Argument((input,), lambda choices: choices[input.name])
    return Argument((input,), lambda choices: get_option_value(options, choices[input.name]))


def _build_argument(name: str, control: Control, default: object) -> Argument:
    values, start = to_python_scalar(control.values), control.start
    input = Input(name, format_option=control.describe, label=control.label, folded=control.folded)
    if inspect.isfunction(values):
        return _wrap_input(replace(input, initial_choice=start, get_options=values))
    if value_type := next((scalar for scalar in (bool, int, float, str) if isinstance(values, scalar)), None):
        box = replace(input, value_type=value_type, minimum=control.minimum)
        return _wrap_input(replace(box, initial_choice=box.validate_choice(values if start is None else start)))
    if not is_option_collection(values):
        return Argument((), lambda choices: values)
    options = build_options(name, values)
    if start is None:
        start = default if isinstance(default, int | float | str) and default in options else next(iter(options))
    menu = replace(input, options=options)
    menu = replace(menu, initial_choice=menu.validate_choice(start))
    if isinstance(options, dict) and all(isinstance(value, Search) for value in options.values()):
        searches = _build_searches(name, options, has_menu=True)
        inputs = (menu, *combine_arguments(dict, searches).inputs)
        return Argument(inputs, lambda choices: searches[choices[name]].get_value(choices))
    return _wrap_input(menu)


def _build_searches(name: str, searches: object, has_menu: bool) -> dict[object, Argument]:
    """Return an argument per search. Inputs are prefixed with its class, as in `ils_flips` and `ils2_flips`."""
    options, arguments, prefixes = build_options(name, searches), {}, set()
    for number, key in enumerate(options, 1):
        search: Any = get_option_value(options, key)
        require_type(f"each item of {name}", search, Search, "a Search, such as lonlab.ILS()")
        prefix = type(search).__name__.lower()
        prefix += f"{number}_" if f"{prefix}_" in prefixes else "_"
        prefixes.add(prefix)
        argument, visible_if = _build_search(search, prefix, True, {}), (name, key) if has_menu else None
        inputs = tuple(
            replace(input, label=input.name[len(prefix) :].replace("_", " "), group=str(key), visible_if=visible_if)
            for input in argument.inputs
        )
        arguments[key] = replace(argument, inputs=inputs)
    return arguments


def _build_search(search: Search, prefix: str, folded: bool, overrides: Mapping[str, Control]) -> Argument:
    """Return an argument with an input per setting of `search`. A control in `overrides` replaces that input."""
    base_names = {field.name for field in fields(Search)}
    types = describe_settings(type(search))
    names = sorted((name for name in types if name not in _EXCLUDED_SETTINGS), key=base_names.__contains__)
    fold_all = folded or any(prefix + name in overrides for name in names)

    def convert_setting(name: str, value: object) -> object:
        return convert_settings(type(search), {name: value})[name]

    settings = {}
    for index, name in enumerate(names):
        if prefix + name in overrides:
            settings[name] = _build_argument(prefix + name, overrides[prefix + name], getattr(search, name))
        else:
            is_folded = fold_all or name in base_names or index >= _UNFOLDED_SETTING_COUNT
            input = Input(prefix + name, folded=is_folded, convert=partial(convert_setting, name))
            settings[name] = _build_setting(input, types[name], to_python_scalar(getattr(search, name)))
    return combine_arguments(lambda values: replace(search, **values), settings)


def _build_setting(input: Input, setting: Setting, value: Any) -> Argument:
    is_scalar = isinstance(value, int | float | str | None)
    none_label = setting.none_means if setting.optional else ""
    if keys := setting.choices or ((True, False) if setting.kind is bool and setting.optional else ()):
        initial_key = value if is_scalar else "as given"
        options = {key: key for key in (*keys, *[None] * setting.optional)} | {initial_key: value}
        menu = replace(input, options=options, initial_choice=initial_key)
        return _wrap_input(replace(menu, format_option=lambda key: none_label if key is None else str(key)))
    if setting.kind is object or not is_scalar:
        return Argument((), lambda choices: value)
    return _wrap_input(replace(input, value_type=setting.kind, initial_choice=value, none_label=none_label))
