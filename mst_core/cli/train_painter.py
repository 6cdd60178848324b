"""`mst train painter`."""

from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..features.language import KEY_VARIABLE
from ..training.painter.settings import NUMBERS, PainterSettings
from .common import add_options, option


def add_parser(choices: Any) -> None:
    """Add the command to argparse's subparsers."""
    text = "teach a small language model to write visual briefs; run it again to resume"
    parser = choices.add_parser("painter", help=text, description=text)
    parser.set_defaults(run=painter)
    text = "a dataset, a table with a caption column, or a .txt file with one on each line"
    parser.add_argument("captions", type=Path, metavar="CAPTIONS", help=text)
    text = "for the painter, the checkpoint and the teacher's answers"
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help=text)
    named = {
        "llm": ("NAME", "the student, by name or folder (default: %(default)s)"),
        "teacher": ("NAME", "a larger language model (default: the catalogue of scenes)"),
        "teacher_server": ("URL", f"ask it on this OpenAI-compatible server; its key goes in {KEY_VARIABLE}"),
    }  # fmt: skip
    for field in fields(PainterSettings):
        kind: Any = type(field.default) if field.name in NUMBERS else str
        metavar, text = named.get(field.name) or (
            "N" if kind is int else "X",
            f"{NUMBERS[field.name][2]} (default: %(default)s)",
        )
        flag = f"--{field.name.replace('_', '-')}"
        parser.add_argument(flag, type=kind, default=field.default, metavar=metavar, help=text)
    add_options(parser, "device")


def painter(arguments: Namespace) -> None:
    from ..training.team import join_team

    settings = PainterSettings(
        **{f.name: getattr(arguments, f.name) for f in fields(PainterSettings)}
    )
    team, device = join_team(), option(arguments, "device")

    from ..training.painter.trainer import train_painter

    trained = train_painter(
        arguments.captions, arguments.output, settings, device=device, team=team
    )
    if team.rank == 0:
        print(trained)
