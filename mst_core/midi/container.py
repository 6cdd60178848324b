"""Opening a MIDI file, and the mark by which our own are known."""

import io
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import MSTError, bare_name
from ..files import open_input

if TYPE_CHECKING:
    from mido import MetaMessage, MidiFile

MIDI_SUFFIXES = (".mid", ".midi", ".kar", ".rmi")
MAX_MEGABYTES = 8
FORMAT_VERSION = 1
DRUM_CHANNEL = 9
# Each channel of ours sets this controller, which General MIDI leaves undefined, to the code of
# its part. Unlike a track's name, that survives when a DAW merges the tracks.
PART_CONTROLLER = 103
PART_CODES = {"melody": 101, "chords": 102, "bass": 103, "drums": 104, "double": 105}

_SIGNATURE = b"\x7dmusic-style-transfer "  # 0x7D is the maker's ID that is free for anyone's use
_SEQUENCER_SPECIFIC = b"\xff\x7f"
# Players pass over an SMPTE offset or key signature that is out of range, but mido refuses it.
_SKIPPED = re.compile(
    rb"\xff\x54(?=\x05)|\xff\x59(?=\x02(?![\x00-\x07\xf9-\xff][\x00\x01]))", re.DOTALL
)


def is_midi(path: str | os.PathLike[str]) -> bool:
    """Whether a file is MIDI by its first bytes or, so that damage is reported as such, its name."""
    path = Path(path)
    if path.suffix.lower() in MIDI_SUFFIXES:
        return True
    try:
        with open_input(path) as file:
            start = file.read(12)
    except MSTError:
        return False
    return start.startswith(b"MThd") or start[8:] == b"RMID"


def open_midi(path: Path) -> "MidiFile":
    """Parse a Standard MIDI File, which may be wrapped in RIFF, or say what is wrong with it."""
    with open_input(path) as file:
        data = file.read(MAX_MEGABYTES * 10**6 + 1)
    if (start := data.find(b"MThd", 0, 256)) < 0:
        raise MSTError(f"{bare_name(path)} is not a MIDI file; export it as a Standard MIDI File.")
    if len(data) > MAX_MEGABYTES * 10**6:
        raise MSTError(
            f"{bare_name(path)} is larger than the limit of {MAX_MEGABYTES} MB for MIDI; "
            "split it, or thin out its controllers."
        )
    from mido import KeySignatureError, MidiFile

    damaged = MSTError(f"{bare_name(path)} is a damaged or cut-off MIDI file; export it again.")
    try:
        midi = MidiFile(file=io.BytesIO(_SKIPPED.sub(_SEQUENCER_SPECIFIC, data[start:])), clip=True)
    except (EOFError, KeySignatureError, LookupError, OSError, TypeError, ValueError) as error:
        raise damaged from error
    if midi.ticks_per_beat == 0 or (midi.ticks_per_beat < 0 and midi.ticks_per_beat % 256 == 0):
        raise damaged
    if midi.type == 2 and len(midi.tracks) > 1:
        raise MSTError(
            f"{bare_name(path)} is a type 2 MIDI file, of separate patterns; export it as type 1."
        )
    return midi


def mark_message(details: Mapping[str, Any]) -> "MetaMessage":
    """The event that marks a file as ours. It holds what MIDI has no event for, as JSON."""
    from mido import MetaMessage

    text = json.dumps({"format": FORMAT_VERSION, **details}, separators=(",", ":"), default=float)
    return MetaMessage("sequencer_specific", data=tuple(_SIGNATURE + text.encode("ascii")))


def read_mark(midi: "MidiFile") -> dict[str, Any]:
    """What `mark_message` stored, or nothing if the file is not ours."""
    for track in midi.tracks[:1]:
        for message in track:
            if message.type == "sequencer_specific" and bytes(message.data).startswith(_SIGNATURE):
                try:
                    return dict(json.loads(bytes(message.data)[len(_SIGNATURE) :]))
                except (TypeError, ValueError):
                    break
    return {}
