"""`mst describe`."""

import json
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..corrections import Corrections
from ..errors import MSTError, bare_name
from ..files import require_output, require_suffix
from ..options import CORRECTIONS
from ..settings import Option
from .common import JSON, add_command, add_options, add_text_options


def add_parser(choices: Any) -> None:
    text = "tell a recording's tempo, key, chords and style, or what music suits a picture"
    parser = add_command(choices, "describe", describe, text)
    parser.add_argument("file", type=Path, nargs="?", help="a recording, a MIDI file or a picture")
    caption = Option(str, "what you know of the music, in words; it can replace the recording", "")
    midi = Option(Path, "a MIDI file to write, with the melody, bass and chords that are heard")
    add_text_options(parser, *CORRECTIONS)
    add_options(parser, "lead_sheet", "encoder", "clip", caption=caption, midi=midi, json=JSON)


def describe(arguments: Namespace) -> None:
    from ..features.picture import is_picture, read_picture

    file, typed = arguments.file, vars(arguments)
    is_seen = bool(file and is_picture(file))
    unused = [name for name in (*CORRECTIONS, "lead_sheet", "midi") if typed[name]]
    if is_seen and arguments.caption:
        raise MSTError(f"{bare_name(file)} is a picture; give --caption a recording, or no file.")
    if unused and (is_seen or not file):
        raise MSTError(f"--{unused[0].replace('_', '-')} is for a recording; give one as the file.")
    if is_seen:
        reading = read_picture(file, arguments.encoder, clip=arguments.clip)
        fields = {
            name: getattr(reading, name) for name in ("valence", "energy", "prompt", "subject")
        }
        text = "\n".join(f"{name}: {value}" for name, value in fields.items())
    else:
        fields, text = _music(arguments)
    print(json.dumps(fields) if arguments.json else text)


def _music(arguments: Namespace) -> tuple[dict[str, Any], str]:
    """The description as fields and as text. This writes the MIDI file too."""
    from ..audio.read import read_audio
    from ..features.describe import describe_music
    from ..features.hearing import hear
    from ..jobs.record import read_record
    from ..midi.container import MIDI_SUFFIXES
    from ..midi.read import read_lead_sheet
    from ..midi.write import write_midi

    file, midi, edited = arguments.file, arguments.midi, arguments.lead_sheet
    corrections = Corrections(**{name: getattr(arguments, name) for name in CORRECTIONS})
    if midi:
        require_output(midi, filter(None, [file, edited]))
        require_suffix(midi, MIDI_SUFFIXES)
    corrections = replace(corrections, lead_sheet=edited and read_lead_sheet(edited))
    audio = file and read_audio(file)
    if midi and not ((sheet := hear(audio, corrections)).has_notes or sheet.drums):
        raise MSTError(f"No notes or drums were heard in {bare_name(file)}; choose some music.")
    description = describe_music(audio, arguments.caption, corrections)
    fields, text = description.as_dict(), str(description)
    if made_with := file and read_record(file):
        fields["made_with"], text = made_with, f"{text}\nmade with: {json.dumps(made_with)}"
    if midi:
        write_midi(sheet, midi)
    return fields, text
