"""Declaring an option once. Its checks, its flag, its widget and its help all follow from that."""

from collections.abc import Sequence
from dataclasses import field, fields
from functools import cache
from numbers import Integral
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from .errors import MSTError, require_choice, require_range


class Option(NamedTuple):
    kind: type
    help: str
    default: Any = None
    limits: tuple[float, float] | None = None
    choices: Sequence[str] = ()
    metavar: str = ""  # for text that is a name or an address, which is taken exactly as typed
    repeats_as: str = ""  # the flag that adds one more, if the value is a list

    def require(self, name: str, value: Any) -> None:
        """Refuse a `value` that the option does not allow. `name` is the user's name for it."""
        if self.choices and (value, self.default) != (None, None):
            require_choice(name, value, self.choices)
        elif self.limits and value is not None:
            require_range(name, value, *self.limits)
            if self.kind is int and not isinstance(value, Integral):
                raise MSTError(f"{name} must be a whole number, but it is {value}.")

    def field(self, **more: Any) -> Any:
        """The option as a field of a `Settings` dataclass."""
        return field(default=self.default, metadata={"option": self}, **more)


def setting(default: Any, help: str, limits: Any = None, **more: Any) -> Any:
    """A field of a `Settings` dataclass. Its kind is read from the field's annotation."""
    return Option(object, help, default, limits, **more).field()


@cache
def options_of(settings: type) -> dict[str, Option]:
    """The declared options of a dataclass, in the order of its fields."""
    hints = get_type_hints(settings)
    return {
        one.name: option._replace(kind=_kind(hints[one.name]))
        for one in fields(settings)
        if (option := one.metadata.get("option"))
    }


def _kind(hint: Any) -> type:
    """`int` for `int | None`, and `Path` for `Sequence[Path]`."""
    return get_args(hint)[0] if get_origin(hint) else hint


class Settings:
    """The base of a dataclass that checks its declared options when it is made."""

    def __post_init__(self) -> None:
        kind: type = type(self)
        for name, option in options_of(kind).items():
            option.require(name, getattr(self, name))
