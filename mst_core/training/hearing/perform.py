"""Performances to learn from: written pieces in many line-ups, and sounds that are not music."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from random import Random

import numpy as np

from ...features.hearing.vocabulary import SILENT, chord_tones
from .compose import Composer, compose
from .players import BASSES, CHORD_PROGRAMS, KITS, LEADS, SOLOISTS, SUSTAINED, Players
from .scores import Piece
from .song import SINGER, UNKNOWN, Part, PlayedNote, Song

LINEUPS = {
    "written": 7,
    "written with rhythm": 3,
    "band": 5,
    "soloist": 4,
    "four parts": 2,
    "bare": 3,
}
_LOW_VOICES = (42, 43, 48, 52, 57, 58, 60, 67, 70, 70)


def any_song(libraries: Sequence[Sequence[Piece]], rng: Random, duration_s: float) -> Song:
    """Draw a song from the whole mixture. A library is drawn by the square root of its number of pieces."""
    kind = rng.random()
    if kind < 0.025:
        return Song([], {}, duration_s)
    if kind < 0.05:
        drummer = Composer(rng, duration_s)
        drummer.drums()
        drummer.chords, drummer.key = [SILENT] * len(drummer.chords), UNKNOWN
        return drummer.song({Part.DRUMS: rng.choice(KITS)})
    if kind < 0.075:
        soloist = Composer(rng, duration_s)
        centre = rng.choice((rng.randint(32, 52), rng.randint(86, 106)))
        soloist.tune(Part.LEAD, centre)
        soloist.notes = [note for note in soloist.notes if note.part == Part.LEAD]
        pool = BASSES if centre < 60 else (0, 0, 8, 9, 10, 13, 40, 72, 78, 79, 80, 81)
        return soloist.song({Part.LEAD: rng.choice(pool)})
    if kind < 0.18 or not libraries:
        return compose(rng, duration_s)
    (library,) = rng.choices(libraries, [_weight(pieces) for pieces in libraries])
    (piece,) = rng.choices(library, [len(piece.chords) for piece in library])
    song = perform(piece, rng, duration_s)
    return song if song.has_known_tune or rng.random() < 0.3 else with_singer(song, rng)


def with_singer(song: Song, rng: Random) -> Song:
    """A band's piece with a singer over it, in short phrases. Its own leads are then backing."""
    pitch = rng.randint(48, 70)
    sung: list[PlayedNote] = []
    home, rests, is_resting = pitch, rng.uniform(0.15, 0.5), rng.random() < 0.4
    for beat, after in pairwise(song.beats):
        is_resting = rng.random() < (0.85 if is_resting else 0.3 * rests)
        gap_s = after.time_s - beat.time_s
        if is_resting or beat.chord == SILENT or not 0 <= beat.time_s < song.duration_s:
            continue
        count = rng.choice((0, 1, 1, 2, 2, 2 if gap_s < 0.55 else 4))
        if not count and sung and sung[-1].end_s > beat.time_s - 0.1:
            sung[-1] = sung[-1]._replace(end_s=after.time_s - 0.03)
        for start_s in np.linspace(beat.time_s, after.time_s, count, endpoint=False).tolist():
            pitch += rng.choice((-3, -2, -2, 0, 0, 0, 2, 2, 3)) + (home - pitch) // 4
            if rng.random() < 0.7:
                pitch += min(
                    ((tone - pitch + 6) % 12 - 6 for tone in chord_tones(beat.chord)), key=abs
                )
            end_s = start_s + gap_s / count * rng.choice((0.7, 0.95, 0.95))
            sung.append(PlayedNote(start_s, end_s, pitch, rng.randint(75, 110), Part.LEAD))
    if not sung:
        return song
    programs = song.programs | {Part.LEAD: SINGER}
    return replace(song, notes=sorted(song.notes + sung), programs=programs, has_known_tune=True)


def _weight(pieces: Sequence[Piece]) -> float:
    """Pieces that a person played, with the pedal, count for more than engraved ones."""
    is_played = any((piece.notes[:, 2] > piece.notes[:, 1]).any() for piece in pieces[:5])
    return math.sqrt(len(pieces)) * (2.2 if is_played and not pieces[0].is_band else 1)


def perform(piece: Piece, rng: Random, duration_s: float, lineup: str = "") -> Song:
    """An excerpt in a random key, at about its own tempo, for one of `LINEUPS`."""
    lineup = lineup or rng.choices(list(LINEUPS), list(LINEUPS.values()))[0]
    is_plain = lineup in ("soloist", "four parts", "bare") and rng.random() < 0.45
    if piece.metre == "4/4" and not piece.is_compound and piece.bpm < 76:
        sixteenths = abs(2 * piece.notes[:, 0] % 1 - 0.5) < 0.25
        if is_plain or sixteenths.mean() < 0.08 or (lineup == "band" and rng.random() < 0.3):
            piece = _in_longer_notes(piece, rng.uniform(1.4, 2))
    bpm = piece.bpm * math.exp(rng.gauss(0, 0.12))
    if not piece.is_band and lineup in ("band", "soloist", "four parts"):
        bpm = rng.uniform(55, 110) if lineup == "four parts" else _band_tempo(piece, rng)
    bpm = min(max(bpm, 48 if piece.is_compound else 56), 190)
    players = Players(rng, duration_s, piece.metre, piece.is_compound, bpm)
    notes = _excerpt(piece, players)
    if piece.is_band:
        players.swing = 0
        _play(players, notes)
        swapped = {p: rng.choice(CHORD_PROGRAMS) for p in piece.programs if p >= Part.OTHERS}
        programs = piece.programs | {p: new for p, new in swapped.items() if rng.random() < 0.3}
        return players.song(programs, has_known_tune=Part.LEAD in piece.programs)
    tune, rest = notes[notes[:, 5] == Part.LEAD], notes[notes[:, 5] != Part.LEAD]
    tune[:, 2] = tune[:, 1]
    tune[:, 4] = 95 + 0.7 * (tune[:, 4] - (tune[:, 4].mean() if len(tune) else 0))
    if len(tune) > 1 and rng.random() < 0.55:  # legato: a short gap is closed
        reach = np.r_[tune[1:, 0], tune[-1, 1]]
        is_near = reach - tune[:, 1] < rng.choice((0.3, 0.6, 1.0)) * players.beat
        tune[:, 1] = tune[:, 2] = np.where(is_near & (reach > tune[:, 0]), reach, tune[:, 1])
    programs = {
        part: rng.choice(CHORD_PROGRAMS) for part in range(int(notes[:, 5].max(initial=4)) + 1)
    }
    programs |= {
        Part.LEAD: rng.choice(LEADS),
        Part.BASS: rng.choice(BASSES),
        Part.DRUMS: rng.choice(KITS),
    }
    if lineup == "bare":
        tune[:, 3] += rng.choice((0, 0, 0, -12, -12, -24, 12))
    elif lineup == "soloist":
        tune = _hymn(tune, players.beat) if is_plain else tune
        tune[:, 3] += 12 * (tune[:, 3].mean() < rng.uniform(58, 72)) if len(tune) else 0
        _play_alone(players, tune, rest)
        programs = dict.fromkeys(programs, rng.choice(SOLOISTS))
    elif lineup == "four parts":
        tune = _hymn(tune, players.beat)
        players.slop_s = rng.uniform(0.005, 0.03)
        players.four_parts([(start, end - start, int(pitch)) for start, end, _, pitch, *_ in tune])
        programs |= {part: rng.choice(SUSTAINED) for part in (Part.LEAD, Part.CHORDS, Part.FILL)}
        programs[Part.BASS] = rng.choice(_LOW_VOICES)
        if rng.random() < 0.3:
            programs |= dict.fromkeys(range(Part.DRUMS), rng.choice(SOLOISTS))
    else:
        programs |= _accompany(players, tune, rest, lineup, programs)
        tune[:, 3] += rng.choice((0, 0, 0, 0, 0, -12, 12)) * (len(set(programs.values())) > 3)
        tune[:, 3] -= 12 * (rng.random() < 0.08)
    _play(players, tune)
    song = players.song(programs)
    return song if song.notes else replace(song, beats=())


def _accompany(
    players: Players, tune: np.ndarray, written: np.ndarray, lineup: str, programs: dict[int, int]
) -> dict[int, int]:
    """Play what lies under the tune. Returns the programs that this line-up settles."""
    rng = players.rng
    if lineup == "band":
        players.accompany(
            Part.CHORDS, rng.choice((108, np.median(tune[:, 3]) if len(tune) else 108))
        )
        if rng.random() < 0.5:
            players.accompany(Part.FILL)
        elif rng.random() < 0.5:
            _play(players, written[written[:, 5] == Part.FILL])
    else:
        programs = programs | {
            Part.CHORDS: rng.choice((0, 0, 0, 0, 0, 1, 4, 24, 25, 46, programs[1]))
        }
        if programs[Part.CHORDS] in (0, 1, 4, 24, 25, 46) and rng.random() < 0.7:
            written[:, 1] = written[:, 2]
        _play(players, written)
    if lineup != "written":
        if rng.random() < 0.9:
            players.bass()
        if rng.random() < 0.85:
            players.drums()
    elif rng.random() < 0.4:
        programs[Part.FILL] = programs[Part.CHORDS]
    return programs


def _play_alone(players: Players, tune: np.ndarray, written: np.ndarray) -> None:
    """The left hand of one player who has the tune too, and so keeps mostly under it."""
    rng, ceiling = players.rng, np.percentile(tune[:, 3], 15) if len(tune) else 66
    if rng.random() < 0.45:
        written[:, 1] = written[:, 1 + (rng.random() < 0.6)]
        _play(players, written[(written[:, 5] == Part.CHORDS) & (written[:, 3] < ceiling + 5)])
    else:
        players.accompany(Part.CHORDS, ceiling)
        if rng.random() < 0.7:
            players.bass()


def _in_longer_notes(piece: Piece, speed: float) -> Piece:
    """Each bar as two, as a hymn or a folk tune is written: its eighths become quarter notes."""
    notes = piece.notes * np.array([2, 2, 2, 1, 1, 1], np.float32)
    return piece._replace(notes=notes, chords=piece.chords.repeat(2), bpm=speed * piece.bpm)


def _band_tempo(piece: Piece, rng: Random) -> float:
    """Quicker than the piece, but not so much that its tune becomes a blur."""
    gaps = np.diff(piece.notes[piece.notes[:, 5] == Part.LEAD, 0])
    quickest = 60 * np.percentile(gaps, 25) / 0.12 if len(gaps) else 180
    return min(
        max(piece.bpm, quickest), piece.bpm * rng.uniform(0.9, 1.7 if piece.bpm < 90 else 1.2)
    )


def _excerpt(piece: Piece, players: Players) -> np.ndarray:
    """The notes from a random bar on, in ticks, transposed. The players get the chords and key."""
    rng, bar, beats = players.rng, players.bar // players.beat, len(players.beats_s)
    first = bar * rng.randint(0, max(0, len(piece.chords) - beats + 2 * bar) // bar)
    shift = rng.randint(-5, 6) if piece.is_band else rng.randint(-6, 5)
    notes = piece.notes[(piece.notes[:, 0] > first - 0.1) & (piece.notes[:, 0] < first + beats)]
    notes[:, :3] = (notes[:, :3] - first) * players.beat
    notes[:, 3] += shift * (notes[:, 5] != Part.DRUMS)
    chords = [*piece.chords[first : first + beats], *[SILENT] * beats][:beats]
    players.chords = [int(c if c == SILENT else c - c % 12 + (c + shift) % 12) for c in chords]
    if piece.key != UNKNOWN:
        players.key = int(piece.key - piece.key % 12 + (piece.key + shift) % 12)
    return notes.astype(np.float64)


def _hymn(tune: np.ndarray, beat: int) -> np.ndarray:
    """`tune` with only its notes on beats and half beats, each held until the next."""
    step = 2 if beat == 4 else 3
    starts = (tune[:, 0] / step).round() * step
    _, first = np.unique(starts, return_index=True)
    tune, starts = tune[first], starts[first]
    tune[:, 0] = starts
    tune[:, 1] = tune[:, 2] = np.minimum(np.r_[starts[1:], np.inf], starts + 3 * beat) - 0.1
    return tune


def _play(players: Players, notes: np.ndarray) -> None:
    for start, end, _, pitch, velocity, part in notes.tolist():
        players.play(int(part), int(pitch), start, end - start, velocity)
