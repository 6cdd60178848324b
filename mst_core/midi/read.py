"""Reading any MIDI file as a lead sheet and the tracks that play it."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import MSTError, bare_name
from ..leadsheet import PARTS, Arrangement, Beat, LeadSheet, Note, Track
from . import annotations
from .container import FORMAT_VERSION, open_midi, read_mark
from .events import Messages
from .grid import file_beats, follows_grid, measure_swing
from .lines import one_at_a_time, top_line
from .parts import assign_parts
from .tempo_map import DEFAULT_TEMPO, SHORTEST_BAR_S

MAX_MINUTES = 60
MAX_NOTES = 300_000
_MAX_S = 60 * MAX_MINUTES + 10  # the last notes of an hour's restyle ring on
_CLOSING_REST_S = 4.0  # a file that runs on for longer after its last note is cut there
_SAME_S = SHORTEST_BAR_S + 0.002


def read_lead_sheet(path: str | os.PathLike[str]) -> LeadSheet:
    """What a MIDI file says of its song. Whatever it does not say is left empty, to be heard."""
    return read_arrangement(path).sheet


def read_arrangement(path: str | os.PathLike[str]) -> Arrangement:
    """A MIDI file's lead sheet, and all its notes by part and General MIDI program."""
    path, name = Path(path), bare_name(path)
    midi = open_midi(path)
    mark, messages = read_mark(midi), Messages(midi)
    if mark.get("format", FORMAT_VERSION) != FORMAT_VERSION:
        raise MSTError(f"{name} was written by a newer version; update music-style-transfer.")
    if messages.seconds(messages.last_note_tick) > _MAX_S:
        raise MSTError(f"{name} is longer than the limit of {MAX_MINUTES} minutes; split it first.")
    if messages.note_count > MAX_NOTES:
        raise MSTError(f"{name} has more than the limit of {MAX_NOTES:,} notes; split it first.")

    (voices, tuning), texts = messages.voices(), messages.texts()
    symbols = annotations.chord_texts(texts)
    tracks = assign_parts(voices, annotations.syllable_times(texts, symbols))
    if not tracks:
        raise MSTError(f"{name} holds no notes; export it again with its tracks unmuted.")
    is_ours = bool(mark) or any(voice.code for voice in voices)
    if is_ours and (mistyped := annotations.mistyped_chord(texts, symbols)):
        raise MSTError(
            f"The chord {mistyped.text!r} at {mistyped.time_s:.1f} s of {name} cannot be read; "
            "write chords like C, Am, F#m7 or Bb/D."
        )

    notes = _notes_by_part(tracks)
    pitched = [*notes["melody"], *notes["chords"], *notes["bass"]]
    played = pitched + list(notes["drums"])
    last_s, end_s = max(note.end_s for note in played), messages.seconds(messages.last_tick)
    runs_on = end_s > (_MAX_S if is_ours else last_s + _CLOSING_REST_S)
    duration_s = last_s if runs_on else max(last_s, end_s)

    beats = file_beats(messages.tempo_map, duration_s) if messages.has_grid else []
    # A tempo map that moves from beat to beat was fitted to the music by someone.
    is_fitted = is_ours and messages.tempo_map.tempos != ((0, DEFAULT_TEMPO),)
    keys = [annotations.key_name(message.key) for _, message in messages.meta["key_signature"]]
    keys = [key for key in dict.fromkeys(keys) if is_ours or annotations.fits_key(pitched, key)]
    sheet = LeadSheet(
        duration_s,
        melody=notes["melody"],
        bass=notes["bass"],
        accompaniment=notes["chords"],
        drums=notes["drums"],
        beats=tuple(beats) if is_fitted or follows_grid(played, beats) else (),
        key=keys[0] if keys else None,
        chords=annotations.read_chords(symbols, duration_s),
        sections=annotations.read_sections(texts, symbols, pitched, notes["drums"], duration_s),
        tuning=tuning,
        programs=_main_programs(tracks),
    )
    sheet = replace(sheet, swing=measure_swing(played, sheet.beats))
    if mark:
        try:
            sheet = _with_details(sheet, beats, mark)
        except (LookupError, TypeError, ValueError) as error:
            raise MSTError(f"{name} is a damaged MIDI file; export it again.") from error
    return Arrangement(sheet, tuple(tracks))


def _notes_by_part(tracks: Sequence[Track]) -> dict[str, tuple[Note, ...]]:
    """The melody keeps one line, and its other notes join the chords. Doubles are left out."""
    notes = {
        part: sorted(n for t in tracks if t.part == part and not t.is_double for n in t.notes)
        for part in PARTS
    }
    line = top_line(notes["melody"])
    chosen = set(line)
    notes["chords"] += [note for index, note in enumerate(notes["melody"]) if index not in chosen]
    melody = one_at_a_time([notes["melody"][index] for index in line])
    return {part: tuple(sorted(own)) for part, own in notes.items()} | {"melody": melody}


def _main_programs(tracks: Sequence[Track]) -> dict[str, int]:
    counts: Counter[tuple[str, int]] = Counter()
    for track in tracks:
        if track.part != "drums" and not track.is_double:
            counts[track.part, track.program] += len(track.notes)
    return dict(place for place, _ in reversed(counts.most_common()))


def _with_details(sheet: LeadSheet, grid: Sequence[Beat], mark: Mapping[str, Any]) -> LeadSheet:
    """Add what only our mark holds, as far as an edit of the file has left it true."""
    starts_s = np.array([float(row[0]) for row in mark["sections"]])
    sections = []
    for section in sheet.sections:
        for index in np.flatnonzero(np.abs(starts_s - section.start_s) < _SAME_S)[:1]:
            _, level_db, has_notes, has_drums = mark["sections"][index]
            section = section._replace(
                level_db=float(level_db), has_notes=bool(has_notes), has_drums=bool(has_drums)
            )
        sections.append(section)
    sheet = replace(
        sheet,
        sections=tuple(sections),
        swing=float(mark["swing"]),
        confidence={str(name): float(value) for name, value in dict(mark["confidence"]).items()},
        doubtful=tuple(map(str, mark["doubtful"])),
    )
    # The tempo map needed beats where the recording has none. These runs are the real ones.
    runs_s = np.array(mark["beats"], dtype=float).reshape(-1, 2)
    times_s = np.array([beat.time_s for beat in grid] or [np.inf])
    edges = np.searchsorted(times_s, runs_s - _SAME_S).clip(max=len(times_s) - 1)
    if not len(runs_s):
        return replace(sheet, beats=()) if np.allclose(np.diff(times_s), 0.5) else sheet
    if np.abs(times_s[edges] - runs_s).max() > _SAME_S:
        return sheet
    beats = [beat for first, last in edges for beat in grid[first : last + 1]]
    return replace(sheet, beats=(beats[0]._replace(time_s=float(runs_s[0, 0])), *beats[1:]))
