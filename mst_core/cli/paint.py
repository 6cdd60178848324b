"""`mst paint`."""

import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from ..features.language import KEY_VARIABLE
from ..painting.request import CLIP_TOKENS
from .common import add_options, option, progress


def add_parser(choices: Any) -> None:
    """Add the command to argparse's subparsers."""
    text = "write a picture that evokes a recording, as a prompt for any image model"
    parser = choices.add_parser("paint", help=text, description=text)
    parser.set_defaults(run=paint)
    parser.add_argument("file", type=Path, nargs="?", help="a recording; a caption can replace it")
    for name, kind, metavar, default, text in (
        ("caption", str, "TEXT", "", "the music in English words"),
        ("subject", str, "TEXT", "", "what to show, kept word for word; the music sets its mood"),
        ("seed", int, "N", 0, "another seed gives another scene (default: 0)"),
        ("sections", int, "N", 1, "cut the song where it changes most, and write a brief for each part"),
        ("max_tokens", int, "N", CLIP_TOKENS, "the prompt's limit, in CLIP's tokens (default: %(default)s)"),
        ("llm", str, "NAME", None, "a language model to write with, by name or folder (default: none)"),
        ("llm_server", str, "URL", None, f"ask llm on this OpenAI-compatible server; its key goes in {KEY_VARIABLE}"),
        ("painter", Path, "PATH", None, "write with a painter from mst train painter"),
    ):  # fmt: skip
        flag = f"--{name.replace('_', '-')}"
        parser.add_argument(flag, type=kind, metavar=metavar, default=default, help=text)
    add_options(parser, "device")
    parser.add_argument("--drafts", action="store_true", help="add the drafts that were merged")
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def paint(arguments: Namespace) -> None:
    from ..audio.read import read_audio
    from ..errors import MSTError, bare_name
    from ..painting.brief import require_settings, write_briefs
    from ..painting.listening import NoMusic
    from ..painting.writers import load_writer

    settings = {n: getattr(arguments, n) for n in ("subject", "seed", "max_tokens", "sections")}
    require_settings(**settings)
    audio = read_audio(arguments.file) if arguments.file else None
    writer = load_writer(
        arguments.llm,
        server=arguments.llm_server,
        painter=arguments.painter,
        device=option(arguments, "device"),
    )
    try:
        with progress("paint") as on_step:
            briefs = write_briefs(
                audio, caption=arguments.caption, writer=writer, on_step=on_step, **settings
            )
    except NoMusic as error:
        if not arguments.file:
            raise
        raise MSTError(str(error).replace("The recording", bare_name(arguments.file), 1)) from None
    if arguments.json:
        records = [_record(brief, arguments.drafts) for brief in briefs]
        print(json.dumps(records if arguments.sections > 1 else records[0]))
        sys.stderr.writelines(f"mst: {note}\n" for brief in briefs for note in brief.notes)
    else:
        print("\n\n".join(_text(brief, arguments.drafts) for brief in briefs))


def _record(brief: Any, with_drafts: bool) -> dict[str, Any]:
    span = dict(zip(("start_s", "end_s"), brief.span_s or (), strict=False))
    return brief.as_dict() | span | ({"drafts": brief.drafts} if with_drafts else {})


def _text(brief: Any, with_drafts: bool) -> str:
    drafts = [
        f"{name} at {length}: {text}"
        for name, texts in brief.drafts.items()
        for length, text in texts.items()
    ]
    return "\n".join([str(brief), *drafts * with_drafts])
