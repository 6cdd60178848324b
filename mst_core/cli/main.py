"""Parsing the command line."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from ..errors import MSTError
from ..files import is_full_disk
from ..interrupts import remembering_interrupts
from ..options import OPTIONS
from . import commands, dataset, describe, evaluate, paint, score, study, train
from .common import add_command, add_options, add_output, add_text_options

_GROUPS = {
    "the main controls": "style strength melody seed takes",
    "a style from a picture or a recording": "image image_weight style_audio",
    "the band": "band mix soundfont keep_vocals vocals",
    "a part of the song, or a changing style": "start end fade loop morph_to storyboard curve",
    "more files to write": "midi stems report",
    "if the song is misheard": "bpm time_signature downbeat progression lead_sheet",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise MSTError(f"{message} (see {self.prog} --help).")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="mst", description="Restyle music from words or a picture, and keep the tune."
    )
    choices = parser.add_subparsers(metavar="COMMAND", required=True)
    restyle = add_command(choices, "restyle", commands.restyle, "play a recording in another style")
    restyle.add_argument("audio", metavar="IN", help="an audio, video or MIDI file")
    text = "the file to write, such as out.mp3; if IN is a video, out.mp4 keeps its picture"
    add_output(restyle, text, type=str, metavar="OUT")
    for title, names in _GROUPS.items():
        add_text_options(restyle.add_argument_group(title), *names.split())
    grouped = " ".join(_GROUPS.values()).split()
    others = (name for name in OPTIONS if name not in grouped)
    add_text_options(restyle.add_argument_group("models and the sampler, for experts"), *others)
    text = "restyle every row of a CSV table, loading the models once"
    batch = add_command(choices, "batch", commands.batch, text)
    batch.add_argument("table", type=Path, help="columns: audio, output, and any option of restyle")

    text = "try a music model on the demo clip, and say which stage fails"
    add_options(
        add_command(choices, "check", commands.check, text), "backbone", "weights", "device"
    )

    for module in (describe, score, paint, dataset, train, evaluate, study):
        module.add_parser(choices)
    return parser


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # which would list all that it holds as leaked
        gc.freeze()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    # Importing torch makes a million objects, and collecting among them costs a second.
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a prompt may hold what the terminal cannot show
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with remembering_interrupts():
            parsed = _parser().parse_args(arguments)
            parsed.run(parsed)
    except MSTError as error:
        print(f"mst: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("mst: Stopped.", file=sys.stderr)
        return 130
    except Exception as error:
        if not is_full_disk(error):
            raise
        print("mst: The disk is full; free some space, and run it again.", file=sys.stderr)
        return 1
    return 0
