"""What the commands share: flags made from declared options, and a progress bar."""

import argparse
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..interrupts import stop_if_interrupted
from ..options import OPTIONS, PICTURES, parse_option
from ..settings import Option, options_of
from ..types import OnStep

JSON = Option(bool, "print JSON alone", False)
_METAVARS = {int: "N", float: "X", Path: "PATH", str: "TEXT"}


class _Lines(argparse.Action):
    """An option that may be repeated: each value is a line, as in a table's cell."""

    def __call__(self, _: Any, found: Namespace, value: Any, __: Any = None) -> None:
        setattr(found, self.dest, "\n".join(filter(None, [getattr(found, self.dest), value])))


def add_command(
    choices: Any, name: str, run: Callable[[Namespace], None], text: str, **more: Any
) -> ArgumentParser:
    """Add a command to argparse's subparsers."""
    parser = choices.add_parser(name, help=text, description=text, **more)
    parser.set_defaults(run=run)
    return parser


def add_group(choices: Any, name: str, metavar: str, text: str) -> Any:
    """Add a command that has commands of its own, and return their subparsers."""
    parser = choices.add_parser(name, help=text, description=text)
    return parser.add_subparsers(metavar=metavar, required=True)


def add_output(parser: ArgumentParser, text: str, **more: Any) -> None:
    usual: dict[str, Any] = {"type": Path, "metavar": "DIR", "required": "default" not in more}
    parser.add_argument("-o", "--output", help=text, **usual | more)


def add_options(parser: Any, *names: str, **own: Option) -> None:
    """A flag for each of the restyle's options in `names`, and for each of a command's `own`."""
    for name, option in ({name: OPTIONS[name] for name in names} | own).items():
        _add_flag(parser, name, option, as_typed=False)


def add_text_options(parser: Any, *names: str) -> None:
    """Flags whose values stay text, or None if left out, to be read as a table's cells are."""
    for name in names:
        _add_flag(parser, name, OPTIONS[name], as_typed=True)


def _add_flag(parser: Any, name: str, option: Option, as_typed: bool) -> None:
    text = f"{option.help}: {', '.join(option.choices)}" if option.choices else option.help
    how: dict[str, Any] = {
        "dest": name,
        "metavar": option.metavar or _METAVARS.get(option.kind),
    }
    if option.kind is bool:
        how = {"action": "store_const", "const": "yes" if as_typed else True}
    elif name in PICTURES:
        how["action"] = _Lines
    elif not as_typed:
        how["type"] = partial(_value, name, option)
    if option.repeats_as:
        how["action"], text = "append", f"{text}; may be repeated"
    elif not as_typed:
        how["default"] = option.default
    if option.default not in (None, "", ()) and option.kind is not bool:
        text += f" (default: {option.default})"
    parser.add_argument(f"--{(option.repeats_as or name).replace('_', '-')}", help=text, **how)


def _value(name: str, option: Option, text: str) -> Any:
    option.require(name, value := parse_option(name, text, option))
    return value


def values_of(options: Mapping[str, Option], arguments: Namespace) -> dict[str, Any]:
    """The value of each of `options` that has a flag and a value."""
    return {n: value for n in options if (value := getattr(arguments, n, None)) is not None}


def settings_of(kind: type, arguments: Namespace, **more: Any) -> Any:
    """The `Settings` dataclass `kind`, from the flags that have its fields' names."""
    return kind(**values_of(options_of(kind), arguments) | more)


@contextmanager
def progress(name: str) -> Iterator[OnStep]:
    with tqdm(desc=name, unit="step", leave=False, disable=None, delay=0.5) as bar:

        def on_step(done: int, total: int) -> None:
            stop_if_interrupted()
            bar.total = total
            bar.update(done - bar.n)

        yield on_step
