"""`mst dataset build`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ..data.settings import BuildSettings
from ..settings import options_of
from .common import add_command, add_group, add_options, add_output, settings_of


def add_parser(choices: Any) -> None:
    text = "make a dataset of clips, each with a picture and a caption"
    verbs = add_group(choices, "dataset", "VERB", text)
    text += "; run it again to resume, or after adding songs"
    parser = add_command(verbs, "build", build, text)
    text = "a folder of songs and pictures, a table, MusicCaps's table or MeLBench's folder"
    parser.add_argument("sources", type=Path, nargs="+", metavar="SOURCE", help=text)
    add_output(parser, "the dataset's folder")
    add_options(parser, **options_of(BuildSettings))


def build(arguments: Namespace) -> None:
    settings = settings_of(BuildSettings, arguments)

    from ..data.build import build_dataset

    print(build_dataset(arguments.sources, arguments.output, settings))
