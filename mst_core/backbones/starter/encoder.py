"""From a lead sheet to the starter's chart. It never sees a style."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...chords import ParsedChord, parse_chord, pitch_class, spell_chord
from ...leadsheet import LeadSheet
from .form import Form
from .grid import Grid
from .latent import PARTS, Chart, blank_chart, trait_vector
from .palette import TRAITS, nearest_instrument

PASSING = 0.25  # the emphasis of a pitch class that the source's backing has, outside the chord
_MAJOR = (0, 2, 4, 5, 7, 9, 11)


class Outline(NamedTuple):
    """A lead sheet on its beat grid, as every style follows it."""

    sheet: LeadSheet
    grid: Grid
    form: Form
    chords: tuple[ParsedChord, ...]  # at each beat
    scale: frozenset[int]  # the key's pitch classes


def outline(sheet: LeadSheet) -> Outline:
    grid = Grid(sheet)
    tonic, mode = (sheet.key or "A minor").split()
    major = pitch_class(tonic) + 3 * (mode == "minor")
    home = spell_chord(pitch_class(tonic), "m" * (mode == "minor"), sheet.key)
    scale = frozenset((major + step) % 12 for step in _MAJOR)
    return Outline(sheet, grid, Form(sheet, grid), _chords(sheet, grid, home), scale)


def encode(song: Outline) -> Chart:
    """The chart that plays `song` as it is."""
    sheet, grid = song.sheet, song.grid
    chart = blank_chart(len(grid))
    classes = [note.pitch % 12 for note in sheet.melody]
    chart.tune[classes, grid.beat_at(note.start_s for note in sheet.melody)] = 1
    chart.harmony[:] = torch.from_numpy(_chord_tones(song).T)
    chart.emphasis[:] = torch.from_numpy(plain_emphasis(song).T)
    chart.traits[:] = heard_traits(sheet)[:, None]
    return chart


def plain_emphasis(song: Outline) -> np.ndarray:
    """(beats, 12): the chart's emphasis before any guidance."""
    backing = song.grid.held(song.sheet.accompaniment + song.sheet.bass)
    return np.maximum(_chord_tones(song), PASSING * (backing > 0.3)).astype(np.float32)


def heard_traits(sheet: LeadSheet) -> Tensor:
    """One-hot weights for the song's own players."""
    return trait_vector(_heard_choices(sheet))


def as_heard(sheet: LeadSheet, allowed: Mapping[str, frozenset[str]]) -> dict[str, frozenset[str]]:
    """`allowed`, narrowed to the song's own players wherever it leaves room for them."""
    heard = _heard_choices(sheet)
    own = {trait: {heard[trait]} for trait in PARTS} | {"double": {"none"}}
    own["groove"] = set(TRAITS["groove"][1:] if sheet.drums else TRAITS["groove"][:1])
    if sheet.is_bare:  # it has no players but the tune's
        own = {trait: own[trait] for trait in ("lead", "double")}
    narrowed = {t: allowed.get(t, frozenset(TRAITS[t])) & options for t, options in own.items()}
    return {**allowed, **{trait: options for trait, options in narrowed.items() if options}}


def describe_heard(sheet: LeadSheet) -> str:
    """The instruments of the parts that play, in words."""
    chosen = _heard_choices(sheet)
    parts = zip(PARTS, (sheet.melody, sheet.accompaniment, sheet.bass), strict=True)
    heard = dict.fromkeys(chosen[part] for part, notes in parts if notes)
    return ", ".join([*heard, "no drums" if chosen["groove"] == "none" else "drums"])


def _heard_choices(sheet: LeadSheet) -> dict[str, str]:
    """The instruments nearest to the General MIDI programs that were heard, and any drums."""
    programs = [sheet.programs.get(part, 0) for part in ("melody", "chords", "bass")]
    choices = dict(zip(PARTS, map(nearest_instrument, programs), strict=True))
    has_drums = len(sheet.drums) > 1.5 * sheet.duration_s or (sheet.drums and not sheet.has_notes)
    return {**choices, "groove": "rock" if has_drums else "none"}


def _chord_tones(song: Outline) -> np.ndarray:
    tones = np.zeros((len(song.grid), 12), np.float32)
    for beat, chord in enumerate(song.chords):
        tones[beat, [*chord.pitch_classes, chord.bass]] = 1
    return tones


def _chords(sheet: LeadSheet, grid: Grid, home: str) -> tuple[ParsedChord, ...]:
    """Where the sheet has no chord, the last one goes on, or at the start the first, or `home`."""
    known = [(c.start_s, chord) for c in sheet.chords if (chord := parse_chord(c.symbol))]
    known = known or [(0.0, chord) for chord in [parse_chord(home)] if chord]
    middles_s = grid.edges_s[:-1] + 0.45 * grid.lengths_s
    which = np.searchsorted([start_s for start_s, _ in known], middles_s) - 1
    return tuple(known[index][1] for index in which.clip(min=0).tolist())
