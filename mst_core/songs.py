"""Reading the song to be restyled, which may be a recording, a video or a MIDI file."""

import os
from dataclasses import replace
from pathlib import Path

from .audio.conform import fade_out
from .audio.limits import MAX_SECONDS
from .audio.loudness import set_loudness
from .audio.read import read_audio
from .backbones.starter.palette import KITS, nearest_instrument
from .errors import MSTError, bare_name
from .leadsheet import LeadSheet, Track
from .midi.container import is_midi
from .types import Audio

MIDI_LUFS = -16.0
RELEASE_S = 1.0  # for the last notes to die away
_MAX_SOUNDING_S = 200_000  # the lengths of all notes together: about fifty at a time for an hour


def read_song(path: str | os.PathLike[str]) -> tuple[Audio, LeadSheet | None]:
    """A file's sound and, for a MIDI file, its lead sheet, to pass as `Corrections.lead_sheet`.

    MIDI is played plainly on the starter's instruments, in stereo at 44.1 kHz and -16 LUFS.
    """
    if not is_midi(path):
        return read_audio(Path(path)), None
    from .backbones.starter.mixing import play_arrangement
    from .midi.read import read_arrangement

    arrangement = read_arrangement(path)
    notes = (note for track in arrangement.tracks for note in track.notes)
    if sum(note.end_s - note.start_s for note in notes) > _MAX_SOUNDING_S:
        raise MSTError(f"{bare_name(path)} holds too many long notes to play; split it first.")
    duration_s = min(arrangement.sheet.duration_s + RELEASE_S, MAX_SECONDS)
    tracks = tuple(track._replace(instrument=_instrument(track)) for track in arrangement.tracks)
    audio = play_arrangement(replace(arrangement, tracks=tracks), duration_s)
    set_loudness(fade_out(audio, RELEASE_S / 4), MIDI_LUFS)
    return audio, replace(arrangement.sheet, duration_s=audio.duration_s)


def _instrument(track: Track) -> str:
    if track.part == "drums":
        return min(KITS, key=lambda kit: abs(KITS[kit] - track.program))
    return nearest_instrument(track.program)
