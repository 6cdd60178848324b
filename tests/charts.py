"""Lead sheets written out in full, and the notes that the starter plays on them, with no sound."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from known_songs import ODE

from mst_core import Audio, EditSettings, Style, load_starter
from mst_core.backbones.starter.latent import unpack
from mst_core.backbones.starter.performance import Performance
from mst_core.chords import parse_chord
from mst_core.leadsheet import METRES, Beat, Chord, LeadSheet, Note, Section
from mst_core.sampling.edit import edit_latent
from mst_core.sampling.plan import Plan

CHORDS = ("C", "G", "Am", "F", "C", "Dm", "G", "C")


def sheet_of(bars=8, bpm=110, metre="4/4", swing=0.5, sections=(), chords=CHORDS, tune=ODE):
    """A tune over a chord a bar, on a piano. `sections` are (bars, label, level in dB, has drums)."""
    count, beat_s = METRES[metre], 60 / bpm
    bar_s, melody, at = count * beat_s, [], 0
    while at < bars * count:
        pitch, beats = tune[len(melody) % len(tune)]
        melody.append(Note(at * beat_s, min(at + beats, bars * count) * beat_s, pitch, 0.7))
        at += beats
    written = [Chord(n * bar_s, (n + 1) * bar_s, chords[n % len(chords)]) for n in range(bars)]
    beats = [Beat(n * beat_s, n % count + 1, metre) for n in range(bars * count)]
    bass = [Note(*chord[:2], 36 + parse_chord(chord.symbol).bass, 0.7) for chord in written]
    inner = [
        Note(beat.time_s, beat.time_s + beat_s, 52 + (own - 52) % 12, 0.5)
        for n, beat in enumerate(beats)
        for own in parse_chord(written[n // count].symbol).pitch_classes
    ]
    parts, drums, first = [], [], 0
    for length, label, level_db, has_drums in sections or [(bars, "A", 0, False)]:
        span_s = first * bar_s, (first + length) * bar_s
        parts.append(Section(*span_s, label, level_db, True, has_drums))
        own = beats[first * count : (first + length) * count] * has_drums
        drums += [Note(b.time_s, b.time_s + 0.1, 38 - 2 * (b.number % 2), 0.7) for b in own]
        first += length
    notes = map(tuple, (melody, bass, inner, drums, beats))
    return LeadSheet(bars * bar_s, *notes, swing, "C major", tuple(written), tuple(parts))


def encoded(sheet):
    return load_starter().encode(Audio(torch.zeros(1, 1), 1), sheet)


def arranged(sheet, style, **settings):
    """The tracks of a restyle with no melody guidance."""
    starter, source = load_starter(), encoded(sheet)
    plan = Plan(starter.recipe, EditSettings(melody=0, **settings))
    styles = {
        "source": Style(source.description),
        "target": Style(style) if isinstance(style, str) else style,
    }
    conditions = {name: starter.condition(own, source) for name, own in styles.items()}
    with torch.no_grad():
        edited = starter.run(
            replace(source, seed=plan.settings.seed), conditions, partial(_edit, plan, source)
        )
    edited = starter.constrain(edited, [conditions["target"]], None)
    return Performance(source.song, unpack(edited)).tracks()


def _edit(plan, source, velocities):
    return edit_latent(plan, source, velocities, None)


def part(tracks, name, is_double=False):
    return sorted(n for t in tracks if (t.part, t.is_double) == (name, is_double) for n in t.notes)


def in_beats(sheet, notes):
    """(notes, [start, length, pitch]), in beats to the nearest twelfth."""
    rows = np.array([note[:3] for note in notes]).reshape(-1, 3)
    beats_s = [*sheet.beats_s, 2 * sheet.beats_s[-1] - sheet.beats_s[-2]]
    start, end = np.interp(rows[:, :2].T, beats_s, range(len(beats_s)))
    return np.stack([(12 * start).round() / 12, end - start, rows[:, 2]], axis=1)


def backing_difference(sheet, one, other):
    """The share of two takes' backing notes that only one of them has, on a grid of sixteenths."""
    first, second = (
        {
            (name, round(4 * start), pitch)
            for name in ("chords", "bass", "drums")
            for start, _, pitch in in_beats(sheet, part(tracks, name))
        }
        for tracks in (one, other)
    )
    return len(first ^ second) / (len(first) + len(second))
