"""`mst paint`."""

import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from ..options import LLM_SERVER
from ..painting.request import BRIEF_OPTIONS
from ..settings import Option
from .common import JSON, add_command, add_options, progress

_OPTIONS = {
    "llm": Option(str, "a language model to write with, by name or folder", metavar="NAME"),
    "llm_server": LLM_SERVER,
    "painter": Option(Path, "write with a painter from mst train painter"),
    "drafts": Option(bool, "also print the short, middle and long drafts behind the prompt", False),
}


def add_parser(choices: Any) -> None:
    text = "write a prompt for any image model, of a scene that suits a recording"
    parser = add_command(choices, "paint", paint, text)
    parser.add_argument("file", type=Path, nargs="?", help="a recording; a caption can replace it")
    add_options(parser, "device", **BRIEF_OPTIONS, **_OPTIONS, json=JSON)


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
        device=arguments.device,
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
