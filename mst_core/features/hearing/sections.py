"""A song's sections: stretches of bars that are alike in level, in who plays, and in harmony."""

from itertools import pairwise
from string import ascii_uppercase

import numpy as np

from ...leadsheet import LeadSheet, Section
from ..rolls import held_classes
from ..spectrum import FRAME_RATE_HZ

_LONGEST_BAR_S, _UNBARRED_S = 7.0, 2.0
_MOST_BARS = 32
_SECTION_COST, _ODD_COST, _ODDER_COST = 2.2, 0.5, 1.2  # of each; of one not in fours; not in twos
_STEP_DB = 5.0  # counts as much as the melody's entering
_DRUM_HITS_PER_S = 0.9
_ALIKE = 0.9  # the most that two sections with one label differ


def read_sections(sheet: LeadSheet, power: np.ndarray) -> list[Section]:
    """`power` is the recording's, at each frame."""
    edges_s = _bar_lines(sheet)
    lengths_s, frames = np.diff(edges_s), (edges_s[:-1] * FRAME_RATE_HZ).astype(int)
    powers = np.add.reduceat(power, frames.clip(max=len(power) - 1)) / lengths_s + 1e-20
    level_db = (10 * np.log10(powers / powers.max())).clip(min=-40)
    tune, low, inner = (
        held_classes(n, edges_s) for n in (sheet.melody, sheet.bass, sheet.accompaniment)
    )
    hits = np.histogram([hit.start_s + 0.05 for hit in sheet.drums], edges_s)[0]
    has_drums = (hits > _DRUM_HITS_PER_S * lengths_s) & (hits > 1)
    classes = tune + low + inner
    has_notes = classes.sum(axis=1) > 0.1
    struck = np.histogram([note.start_s for note in sheet.accompaniment], edges_s)[0] / lengths_s
    columns = [
        level_db / _STEP_DB, 2.5 * has_drums, 2.5 * has_notes, (3 * tune.sum(axis=1)).clip(max=1),
        0.7 * (3 * low.sum(axis=1)).clip(max=1), 0.8 * np.log1p(struck), 0.5 * np.log1p(hits / lengths_s),
    ]  # fmt: skip
    texture = np.stack(columns, axis=1)
    classes /= np.linalg.norm(classes, axis=1, keepdims=True) + 1e-6
    spans = list(pairwise(_cuts(texture)))
    loudness_db = [10 * np.log10(np.average(powers[a:b], weights=lengths_s[a:b])) for a, b in spans]
    labels = _labels([(texture[a:b].mean(axis=0), classes[a:b]) for a, b in spans])
    return [
        Section(
            float(edges_s[a]),
            float(edges_s[b]),
            label,
            round(max(float(own_db - max(loudness_db)), -90.0), 1),
            bool(has_notes[a:b].mean() >= 0.5),
            bool(has_drums[a:b].mean() >= 0.5),
        )
        for (a, b), label, own_db in zip(spans, labels, loudness_db, strict=True)
    ]


def _bar_lines(sheet: LeadSheet) -> np.ndarray:
    """From the start to the end, with even steps where there are no bars."""
    inside = [time_s for time_s in sheet.downbeats_s if 1.3 < time_s < sheet.duration_s - 1.3]
    edges_s: list[float] = []
    for start_s, end_s in pairwise([0.0, *inside, sheet.duration_s]):
        count = 1 if end_s - start_s < _LONGEST_BAR_S else round((end_s - start_s) / _UNBARRED_S)
        edges_s += np.linspace(start_s, end_s, count, endpoint=False).round(4).tolist()
    return np.array([*edges_s, sheet.duration_s])


def _cuts(texture: np.ndarray) -> list[int]:
    """The bars that leave the least variance within sections, at a cost for each (Fisher, 1958)."""
    sums = np.vstack([0 * texture[:1], texture.cumsum(axis=0)])
    totals, origins = np.zeros(len(sums)), np.zeros(len(sums), int)
    for end in range(1, len(sums)):
        starts = np.arange(max(0, end - _MOST_BARS), end)
        bars = end - starts
        oddness = np.where(bars % 2, _ODDER_COST, _ODD_COST * (bars % 4 > 0))
        is_cut_off = (starts == 0) | (end == len(texture))  # by the recording's start or end
        costs = totals[starts] - np.square(sums[end] - sums[starts]).sum(axis=1) / bars
        costs += _SECTION_COST + oddness * ~is_cut_off
        totals[end], origins[end] = costs.min(), starts[costs.argmin()]
    cuts = [len(texture)]
    while cuts[-1]:
        cuts.append(int(origins[cuts[-1]]))
    return cuts[::-1]


def _labels(sections: list[tuple[np.ndarray, np.ndarray]]) -> list[str]:
    """Each (texture, chroma by bar) takes the letter of the first section that it is like."""
    firsts: list[tuple[np.ndarray, np.ndarray]] = []
    labels = []
    for texture, chroma in sections:
        distances = [
            0.6 * np.linalg.norm(texture - other)
            + np.linalg.norm(chroma[: len(bars)] - bars[: len(chroma)], axis=1).mean()
            for other, bars in firsts
        ]
        number = int(np.argmin([*distances, _ALIKE]))
        firsts += [(texture, chroma)] * (number == len(firsts))
        labels.append(ascii_uppercase[number % 26] + str(number // 26 or ""))
    return labels
