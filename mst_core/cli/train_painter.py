"""`mst train painter`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ..distributed import init_distributed
from ..features.language import KEY_VARIABLE
from ..training.painter.settings import NUMBERS, PainterSettings
from .common import add_numbers, add_options, option, settings_of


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
    for name, (metavar, text) in named.items():
        default = getattr(PainterSettings, name)
        parser.add_argument(
            f"--{name.replace('_', '-')}", default=default, metavar=metavar, help=text
        )
    add_numbers(parser, NUMBERS, PainterSettings)
    add_options(parser, "device")


def painter(arguments: Namespace) -> None:
    settings = settings_of(PainterSettings, arguments)
    processes, device = init_distributed(), option(arguments, "device")

    from ..training.painter.trainer import train_painter

    trained = train_painter(
        arguments.captions, arguments.output, settings, device=device, processes=processes
    )
    if processes.is_main:
        print(trained)
