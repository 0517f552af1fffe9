"""How an option is declared, and how values from any caller become a group of options."""

import inspect
import os
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self, TypeVar, cast

from finecal.errors import InputError, require, require_choice, require_path

Kind = Literal["path", "text", "people", "whole", "number", "switch", "columns", "weighted path"]
Function = TypeVar("Function", bound=Callable[..., object])

# What each kind accepts from Python, and what that is called.
_TYPES: dict[Kind, tuple[tuple[type, ...], str]] = {
    "path": ((str, os.PathLike), "a path"),
    "weighted path": ((str, os.PathLike), "a path"),
    "text": ((str,), "text"),
    "people": ((Real,), "a number"),
    "number": ((Real,), "a number"),
    "whole": ((Integral,), "a whole number"),
    "switch": ((bool,), "True or False"),
    "columns": ((Mapping,), "a dict"),
}


@dataclass(frozen=True, slots=True)
class Declaration:
    kind: Kind
    help: str
    default: object
    metavar: str | None
    choices: tuple[str, ...]

    @property
    def several(self) -> bool:
        """Whether its value is a list of any length."""
        return self.default == ()

    def checked(self, name: str, value: object) -> object:
        """A caller's value as plain, frozen Python."""
        if self.kind == "weighted path" and isinstance(value, Mapping):
            value = [path if fold is None else f"{path}:{fold}" for path, fold in value.items()]
        values = tuple(self._one(name, v) for v in (as_list(value) if self.several else [value]))
        return values if self.several else values[0]

    def _one(self, name: str, value: Any) -> object:
        value = value.item() if getattr(value, "shape", None) == () else value
        if self.kind == "whole" and isinstance(value, float) and value.is_integer():
            value = int(value)
        types, called = _TYPES[self.kind]
        if not isinstance(value, types):
            raise InputError(f"`{name}` must be {called}, not {type(value).__name__}.")
        if isinstance(value, int):
            require(abs(value) <= sys.float_info.max, f"`{name}` is too large.")
        if "path" in self.kind:
            require_path(name, cast(str, value))
        if self.choices:
            require_choice(f"`{name}`", str(value), self.choices)
        return os.fspath(value) if isinstance(value, os.PathLike) else value


def option(
    kind: Kind,
    help: str,
    default: object = None,
    *,
    metavar: str | None = None,
    choices: tuple[str, ...] = (),
) -> Any:
    """Declare a field of a `Group`. A default of `()` makes an option that takes a list."""
    declaration = Declaration(kind, help, default, metavar, choices)
    return field(default=default, metadata={"option": declaration})


@dataclass(frozen=True, kw_only=True)
class Group:
    """Options that one part of finecal uses. Each field is made by `option`."""

    per_study: ClassVar[bool] = False
    """Whether each study of a meta-analysis has its own values."""

    @classmethod
    def declarations(cls) -> dict[str, Declaration]:
        return {f.name: f.metadata["option"] for f in fields(cls)}

    @classmethod
    def of(cls, given: Mapping[str, object]) -> Self:
        """The group from its own entries in `given`. None stands for the default."""
        return cls(
            **{
                name: declared.checked(name, given[name])
                for name, declared in cls.declarations().items()
                if given.get(name) is not None
            }
        )

    @classmethod
    def for_each(cls, studies: int, given: Mapping[str, object]) -> tuple[Self, ...]:
        """One for each study, from values that are given once for all or once for each."""
        values = {
            name: [given.get(name)] if declared.several else as_list(given.get(name)) or [None]
            for name, declared in cls.declarations().items()
        }
        for name, each in values.items():
            require(
                len(each) in (1, studies),
                f"`{name}` was given {len(each)} times for {studies} file(s) of summary "
                "statistics. Give it once, or once for each.",
            )
        return tuple(
            cls.of({name: each[study % len(each)] for name, each in values.items()})
            for study in range(studies)
        )


def as_list(value: Any) -> list[Any]:
    """One value or several, as a list. None is no value."""
    if isinstance(value, list | tuple | range) or getattr(value, "ndim", None) == 1:
        return list(value)
    return [] if value is None else [value]


def declared_in(groups: Iterable[type[Group]]) -> Iterator[tuple[str, Declaration, bool]]:
    """Each option's name and declaration, and whether each study may have its own value."""
    for group in groups:
        for name, declared in group.declarations().items():
            yield name, declared, group.per_study and not declared.several


def require_known(given: Iterable[str], groups: Iterable[type[Group]]) -> None:
    known = [name for name, _, _ in declared_in(groups)]
    for name in given:
        require_choice("option", name, known)


def recorded(each: Iterable[Group]) -> dict[str, object]:
    """Options as JSON holds them: one value, or a list where the studies differ."""
    studies = [asdict(group) for group in each]
    record: dict[str, object] = {}
    for name in studies[0]:
        values = [list(s[name]) if isinstance(s[name], tuple) else s[name] for s in studies]
        record[name] = values[0] if values.count(values[0]) == len(values) else values
    return record


def takes(*groups: type[Group]) -> Callable[[Function], Function]:
    """Show a function's `**options` by name: in its signature, and at `{options}` in its help."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        lines = []
        for name, declared, _ in declared_in(groups):
            keyword = inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(name, keyword, default=declared.default))
            choices = f" One of: {', '.join(declared.choices)}." * bool(declared.choices)
            text = textwrap.indent(textwrap.fill(declared.help + choices, 88), "    ")
            lines += [name, text]
        function.__doc__ = (inspect.getdoc(function) or "").replace("{options}", "\n".join(lines))
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return function

    return decorate
