"""`mst score`."""

import json
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import MSTError
from ..options import picture_paths
from ..types import Style
from .common import add_options, option


def add_parser(choices: Any) -> None:
    text = "measure the tune kept and the style gained"
    parser = choices.add_parser("score", help=text, description=text)
    parser.set_defaults(run=score)
    parser.add_argument("source", type=Path, help="the original")
    parser.add_argument("result", type=Path, help="the restyled recording")
    add_options(parser, "style", "image", "image_weight", "encoder")
    parser.add_argument("--plot", type=Path, metavar="PNG", help="draw both chromagrams")
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def score(arguments: Namespace) -> None:
    from ..audio.read import read_audio
    from ..features.picture import read_picture
    from ..files import atomic, require_output
    from ..metrics.pair import compare

    style = Style(option(arguments, "style"), image_weight=option(arguments, "image_weight"))
    images = picture_paths(arguments.image or "")
    if arguments.plot:
        require_output(arguments.plot, (arguments.source, arguments.result, *images))
        if arguments.plot.suffix.lower() != ".png":
            raise MSTError(f"{arguments.plot} must end in .png.")
    source, result = read_audio(arguments.source), read_audio(arguments.result)
    if images:
        style = replace(style, picture=read_picture(images, option(arguments, "encoder")))
    comparison = compare(source, result, style)
    if arguments.plot:
        from ..metrics.plot import draw_chromagrams

        with atomic(arguments.plot) as scratch:
            draw_chromagrams(comparison).save(scratch, "PNG")
    print(json.dumps(comparison.as_dict()) if arguments.json else comparison)
