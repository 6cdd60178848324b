"""`mst describe`."""

import json
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..errors import MSTError
from .common import add_options, option


def add_parser(choices: Any) -> None:
    text = "say how music sounds from a recording or a caption, or how a picture would"
    parser = choices.add_parser("describe", help=text, description=text)
    parser.set_defaults(run=describe)
    parser.add_argument("file", type=Path, nargs="?", help="a recording or a picture")
    parser.add_argument(
        "--caption",
        default="",
        metavar="TEXT",
        help="words on the music, alone or with a recording",
    )
    add_options(parser, "encoder")
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def describe(arguments: Namespace) -> None:
    from ..audio.read import read_audio
    from ..features.describe import describe_music
    from ..features.picture import is_picture, read_picture
    from ..jobs.record import read_record

    if arguments.file and is_picture(arguments.file):
        if arguments.caption:
            raise MSTError(
                f"{arguments.file} is a picture; give --caption a recording, or no file."
            )
        reading = read_picture(arguments.file, option(arguments, "encoder"))
        fields = {name: getattr(reading, name) for name in ("valence", "energy", "prompt")}
        text = "\n".join(f"{name}: {value}" for name, value in fields.items())
    else:
        description = describe_music(
            arguments.file and read_audio(arguments.file), arguments.caption
        )
        fields, text = asdict(description), str(description)
        if made_with := arguments.file and read_record(arguments.file):
            fields["made_with"], text = made_with, f"{text}\nmade with: {json.dumps(made_with)}"
    print(json.dumps(fields) if arguments.json else text)
