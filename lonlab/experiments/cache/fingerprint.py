"""The fingerprint of a search or a problem: a checksum of its values, its code, and everything that code references.

Code is hashed as bytecode, because a class in a notebook has no source file. That also excludes comments and
docstrings. Stored rows contain these checksums, so a change to the encoding makes their searches unrecoverable.
"""

import builtins
import copyreg
import dis
import inspect
import os
import random
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher

from lonlab.experiments.cache.checksums import ENGINE_MODULES, compute_checksum
from lonlab.experiments.cache.libraries import get_library_version
from lonlab.landscape.blackbox import BlackBox
from lonlab.landscape.mk_landscape import Landscape
from lonlab.search.base import Search

CachedFunction = type(cache(len))
RandomGenerator = random.Random | np.random.RandomState | np.random.BitGenerator
GLOBAL_GENERATORS = (random.random.__self__, np.random.random.__self__)  # type: ignore[attr-defined]
# Their state differs between processes, so verification checks its effect instead.
_PROCESS_STATE = (*GLOBAL_GENERATORS, os.environ)
_PRIMITIVE_TYPES = {type(None), type(...), type(NotImplemented), bool, int, float, complex, str, bytes, range}
_IGNORED_CLASS_ATTRIBUTES = {
    *("__doc__", "__module__", "__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "__static_attributes__"),
    *("__annotations__", "__annotations_cache__", "__annotate_func__", "__dataclass_fields__", "__dataclass_params__"),
    *("__replace__", "__orig_bases__", "__parameters__", "__abstractmethods__", "_abc_impl"),
}
# lonlab's own objects are hashed by name, not by module. These salts are constants of the stored format: never edit.
_NAME_SALTS = {
    "BlackBox": "landscape.blackbox",
    "BlockSearch": "search.block_search",
    "Config": "landscape.config",
    "ILS": "search.ils",
    "LTGOMEA": "search.ltgomea",
    "Landscape": "landscape.mk",
    "LonlabError": "errors",
    "P3": "search.p3",
    "Recorder": "trace.recorder",
    "Run": "search.run",
    "Search": "search.base",
    "Trace": "trace.trace",
    "hill_climb": "search.climbing",
    "learn_linkage_tree": "search.linkage",
    "mixing_pass": "search.mixing_pass",
    "mutual_information": "search.linkage",
    "nk_landscape": "landscape.generators",
}


@dataclass
class Fingerprint:
    """A checksum that is equal in every process, and what was found while computing it."""

    checksum: str = ""
    unhashable: list[str] = field(default_factory=list)  # descriptions of the values that the checksum omits
    user_modules: set[ModuleType] = field(default_factory=set)
    generators: list[RandomGenerator] = field(default_factory=list)
    uses_non_engine_code: bool = False  # whether it references parts of lonlab that the engine checksum omits


def compute_fingerprint(value: object, *, format_2: bool = False) -> Fingerprint:
    """Return the fingerprint of `value`. With `format_2`, encode user code as the sweeps of that format did."""
    hasher = _Hasher(format_2)
    try:
        hasher.fingerprint.checksum = hasher.hash_value(value)
    except RecursionError:
        return Fingerprint(compute_checksum(type(value).__qualname__), ["values that are nested too deeply"])
    return hasher.fingerprint


def is_builtin_search(search: Search) -> bool:
    return _is_lonlab_module(type(search).__module__)


def _is_lonlab_module(module_name: str) -> bool:
    return module_name.partition(".")[0] == "lonlab"


class _Hasher:
    """Traverses an object graph. Each `_encode` method returns the strings from which an object's hash is computed."""

    def __init__(self, format_2: bool) -> None:
        self.fingerprint, self._format_2 = Fingerprint(), format_2
        self._visited: dict[int, tuple[object, str]] = {}  # holds references, so that no id is reused
        self._depth = 0

    def hash_value(self, value: Any) -> str:
        if type(value) in (np.int64, np.float64, np.bool_, np.str_):
            value = value.item()
        if type(value) in _PRIMITIVE_TYPES:
            return hex(value) if type(value) is int else repr(value)
        if id(value) not in self._visited:
            self._visited[id(value)] = value, f"cycle to depth {self._depth}"
            self._depth += 1
            self._visited[id(value)] = value, compute_checksum(type(value).__name__, *self._encode_value(value))
            self._depth -= 1
        return self._visited[id(value)][1]

    def _hash_values(self, *values: object) -> list[str]:
        return [self.hash_value(value) for value in values]

    def _record_unhashable(self, description: str) -> list[str]:
        self.fingerprint.unhashable.append(description)
        return [description]

    def _record_user_module(self, name: str | None) -> None:
        if name in sys.modules and get_library_version(name) is None:
            self.fingerprint.user_modules.add(sys.modules[name])

    def _encode_value(self, value: Any) -> Iterable[str | bytes]:
        value_type = type(value)
        if value_type in (list, tuple):
            return [repr(value)] if set(map(type, value)) == {float} else self._hash_values(*value)
        if value_type in (dict, MappingProxyType):
            return self._hash_values(*value, *value.values())
        if value_type in (set, frozenset):
            return sorted(self._hash_values(*value))
        if value_type is np.ndarray:
            content = self.hash_value(value.tolist()) if value.dtype.hasobject else value.tobytes()
            return [str(value.dtype), str(value.shape), content]
        if any(value is state for state in _PROCESS_STATE):
            return []
        if isinstance(value, ModuleType):
            return self._encode_module(value)
        if (library_name := self._encode_library_object(value)) is not None:
            return library_name
        if value_type is FunctionType:
            return self._encode_function(value)
        if value_type is CodeType:
            return self._encode_code(value)
        if isinstance(value, type):
            return self._encode_class(value)
        if value_type is MethodType:
            return self._hash_values(value.__func__, value.__self__)
        if isinstance(value, property):
            return self._hash_values(value.fget, value.fset)
        if isinstance(value, cached_property):
            return self._hash_values(value.func)
        if isinstance(value, staticmethod | classmethod) or value_type is CachedFunction:
            return self._hash_values(value.__wrapped__)
        if isinstance(value, Dispatcher):
            # Signatures count only if they were declared; the others depend on earlier calls.
            is_lazy = self._format_2 or value._can_compile  # type: ignore[attr-defined]
            declared = () if is_lazy else map(str, value.nopython_signatures)
            return self._hash_values(value.py_func, value.targetoptions.get("fastmath"), *declared)
        if isinstance(value, Landscape):
            return self._hash_values(value_type, value.digest)
        if isinstance(value, BlackBox):
            return self._encode_black_box(value)
        if value_type.__module__.startswith("ioh.") and hasattr(value, "meta_data"):
            # Only a problem of the PBO suite is determined by its id, instance and size.
            is_pbo = any(base.__name__ == "PBO" for base in value_type.__mro__)
            identity = self._hash_values(value_type) if is_pbo else self._record_unhashable("an ioh problem")
            return [repr(value.meta_data), *identity]
        return self._encode_instance(value)

    def _encode_black_box(self, box: BlackBox) -> list[str]:
        """Encode every constructor argument that is not None, so that a new optional one changes no key."""
        arguments = {name: getattr(box, name) for name in inspect.signature(BlackBox).parameters}
        arguments["optimum"] = box.optimum and (box.optimum.fitness, box.rounded_optimum)
        return self._hash_values(type(box), {name: value for name, value in arguments.items() if value is not None})

    def _encode_module(self, module: ModuleType) -> list[str]:
        if (version := get_library_version(module.__name__)) is not None:
            self.fingerprint.uses_non_engine_code |= _is_lonlab_module(module.__name__)
            return [module.__name__, "", version]
        self.fingerprint.user_modules.add(module)
        members = {name: member for name, member in sorted(vars(module).items()) if not name.startswith("__")}
        return self._hash_values(members)

    def _encode_library_object(self, value: Any) -> list[str] | None:
        """Encode a library's function or class by its name and the library's version. Return None for other values."""
        module_name, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
        if not (isinstance(module_name, str) and isinstance(name, str)):
            return None
        if (version := get_library_version(module_name)) is None:
            return None
        resolved: object = sys.modules.get(module_name)
        for part in name.split("."):
            resolved = getattr(resolved, part, None)
        is_static_type = isinstance(value, type) and not value.__flags__ & copyreg._HEAPTYPE  # type: ignore[attr-defined]
        if resolved is not value and not is_static_type:
            return None
        if _is_lonlab_module(module_name):
            self.fingerprint.uses_non_engine_code |= not module_name.startswith(ENGINE_MODULES)
            module_name = f"lonlab.{_NAME_SALTS.get(name, '')}"
        return [module_name, name, version]

    def _encode_class(self, cls: type) -> list[str]:
        self._record_user_module(cls.__module__)
        members = {name: member for name, member in sorted(vars(cls).items()) if name not in _IGNORED_CLASS_ATTRIBUTES}
        if issubclass(cls, Search) and not self._format_2:  # these list inherited settings, which lonlab may add to
            members = {name: member for name, member in members.items() if not _is_dataclass_generated(name, member)}
        return self._hash_values(type(cls), cls.__name__, cls.__bases__, members)

    def _encode_function(self, function: FunctionType) -> list[str]:
        closure = []
        for cell in function.__closure__ or ():
            try:
                closure.append(cell.cell_contents)
            except ValueError:  # the variable is not assigned yet
                closure.append(...)
        module_name = function.__globals__.get("__name__")
        self._record_user_module(module_name)
        # For a wrapper from a library's decorator, the closure contains the user's function.
        version = get_library_version(module_name)
        references = list(_find_global_references(function.__code__, function)) if version is None else version
        return self._hash_values(
            function.__code__, function.__defaults__, function.__kwdefaults__, closure, vars(function), references
        )

    def _encode_code(self, code: CodeType) -> list[str]:
        signature = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_varnames)
        variadic_flags = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
        instructions = [f"{each.opname} {self._encode_operand(each, code)}" for each in dis.get_instructions(code)]
        return [*self._hash_values(signature, variadic_flags, code.co_exceptiontable), *instructions]

    def _encode_operand(self, instruction: dis.Instruction, code: CodeType) -> str:
        if instruction.opcode in dis.hasconst:  # in Python 3.11, argval lacks the keyword names of a call
            return self.hash_value(code.co_consts[instruction.arg or 0])
        return repr(instruction.argval)

    def _encode_instance(self, value: Any) -> list[str]:
        """Encode any other object by its pickle state."""
        cls = type(value)
        try:
            reduced = copyreg.dispatch_table[cls](value) if cls in copyreg.dispatch_table else value.__reduce_ex__(4)
        except Exception:  # unpicklable classes raise exceptions of any type
            return self._hash_values(cls) + self._record_unhashable(f"an object of type {cls.__name__}")
        if isinstance(reduced, str):
            version = get_library_version(getattr(value, "__module__", cls.__module__))
            return self._record_unhashable(f"the compiled {reduced}") if version is None else [reduced, version]
        if isinstance(value, RandomGenerator):
            self.fingerprint.generators.append(value)
        constructor, arguments, state, list_items, dict_items = (*reduced, None, None, None)[:5]
        if isinstance(value, Search) and is_builtin_search(value):
            state = {setting.name: getattr(value, setting.name) for setting in fields(value) if setting.init}
        elif get_library_version(cls.__module__) is None and _omits_attributes(state, value):
            state = (state, vars(value))
        if isinstance(state, dict):  # omitting defaults keeps the key when a class gains an attribute
            state = {name: item for name, item in state.items() if not _is_class_default(cls, name, item)} or None
        return self._hash_values(constructor, arguments, state, list(list_items or ()), list(dict_items or ()))


def _omits_attributes(state: object, value: object) -> bool:
    """Return whether the pickle `state` may lack attributes of `value`, as with a custom `__getstate__`."""
    attributes = getattr(value, "__dict__", {})
    return bool(attributes) and not (isinstance(state, dict) and state.keys() >= attributes.keys())


def _is_class_default(cls: type, name: object, value: object) -> bool:
    default = getattr(cls, str(name), object())
    return type(default) in _PRIMITIVE_TYPES and repr(default) == repr(value)


def _is_dataclass_generated(name: str, member: object) -> bool:
    if isinstance(member, FunctionType):
        return getattr(inspect.unwrap(member), "__code__", member.__code__).co_qualname.startswith("__create_fn__")
    return name == "__match_args__"


def _find_global_references(code: CodeType, function: FunctionType) -> Iterator[object]:
    """Yield the global values that `code` reads and the modules that it imports. `module.name` yields only `name`."""
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    for index, instruction in enumerate(instructions):
        if isinstance(instruction.argval, CodeType):
            yield from _find_global_references(instruction.argval, function)
        elif instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            value = function.__globals__.get(instruction.argval, getattr(builtins, instruction.argval, None))
            for following in instructions[index + 1 : index + 9]:
                if not (isinstance(value, ModuleType) and following.opname in ("LOAD_ATTR", "LOAD_METHOD")):
                    break
                value = getattr(value, following.argval, None)
            yield value
        elif instruction.opname == "IMPORT_NAME":
            level, names = instructions[index - 2].argval, instructions[index - 1].argval
            try:
                module = __import__(instruction.argval, function.__globals__, None, names, level)
            except ImportError:
                continue
            yield [getattr(module, name, None) for name in names] if names else module
