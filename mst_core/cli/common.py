"""What the commands share: options by name, and a progress bar."""

import argparse
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..interrupts import stop_if_interrupted
from ..options import OPTIONS, PICTURES, parse_option
from ..types import OnStep


class _Lines(argparse.Action):
    """An option that may be repeated: each value is a line, as in a table's cell."""

    def __call__(self, _: Any, found: argparse.Namespace, value: Any, __: Any = None) -> None:
        setattr(found, self.dest, "\n".join(filter(None, [getattr(found, self.dest), value])))


def add_options(parser: argparse.ArgumentParser, *names: str) -> None:
    """Values stay as typed, so that they are read just as a table's cells are."""
    for name in names:
        kind, text, default = OPTIONS[name]
        flag = f"--{name.replace('_', '-')}"
        if kind is bool:
            parser.add_argument(flag, action="store_const", const="yes", help=text)
            continue
        parser.add_argument(
            flag,
            action=_Lines if name in PICTURES else "store",
            metavar={int: "N", float: "X", Path: "PATH", str: "TEXT"}[kind],
            help=text if default in (None, "") else f"{text} (default: {default})",
        )


def option(arguments: Namespace, name: str) -> Any:
    typed = getattr(arguments, name)
    return OPTIONS[name].default if typed is None else parse_option(name, typed)


@contextmanager
def progress(name: str) -> Iterator[OnStep]:
    with tqdm(desc=name, unit="step", leave=False, disable=None, delay=0.5) as bar:

        def on_step(done: int, total: int) -> None:
            stop_if_interrupted()
            bar.total = total
            bar.update(done - bar.n)

        yield on_step


def add_numbers(
    parser: Any, numbers: Mapping[str, tuple[float, float, str]], settings: type
) -> None:
    """A flag for each of a training's `numbers`, with its default from `settings`."""
    for name, (_, _, text) in numbers.items():
        default = getattr(settings, name)
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            type=type(default),
            default=default,
            metavar="N" if isinstance(default, int) else "X",
            help=f"{text} (default: {default})",
        )


def settings_of(kind: type, arguments: Namespace) -> Any:
    """The dataclass `kind`, from the flags that have its fields' names."""
    return kind(**{field.name: getattr(arguments, field.name) for field in fields(kind)})
