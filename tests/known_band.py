"""A short MIDI song with all four parts, and what a restyle of it played."""

import math

from known_tunes import block_chords, ode, roots, save, track

from mst_core import Corrections, EditSettings, read_song, restyle
from mst_core.leadsheet import CYMBAL, KICK, SNARE, Note


def write_band(path, bars=4):
    """The Ode to Joy at 120 bpm, on flute, guitar, bass and drums."""
    hits = [(beat / 2, (KICK, SNARE)[beat % 2]) for beat in range(32)]
    hits += [(eighth / 4, CYMBAL) for eighth in range(64)]
    drums = [Note(time_s, time_s + 0.1, key, 0.8) for time_s, key in hits]
    parts = {
        "melody": (ode(), 0, 73),
        "chords": (block_chords(), 1, 24),
        "bass": (roots(), 2, 33),
        "drums": (drums, 9, 0),
    }
    tracks = (
        track([note for note in notes if note.start_s < 2 * bars], name, channel, program)
        for name, (notes, channel, program) in parts.items()
    )
    return save(path, *tracks)


def restyler(path, bars=4):
    """Returns a function from a style, and any settings, to the song restyled with its stems."""
    audio, sheet = read_song(write_band(path, bars))
    known = Corrections(lead_sheet=sheet)
    return lambda style, **settings: restyle(
        audio, style, EditSettings(**settings), corrections=known, stems=True
    )


def players(result, part=None):
    """The instruments that play `part`, or any part that has pitches. A drum kit is its name."""
    tracks = [one for one in result.arrangement.tracks if one.notes]
    if part is None:
        return {one.instrument for one in tracks if one.part != "drums"}
    return {one.instrument for one in tracks if one.part == part and not one.is_double}


def parts(result):
    return {one.part for one in result.arrangement.tracks if one.notes}


def balance_db(result, part):
    """The level of one stem against the sum of the others."""
    own = result.stems[part].waveform
    energies = (float(wave.square().sum()) + 1e-12 for wave in (own, result.audio.waveform - own))
    return 10 * math.log10(next(energies) / next(energies))
