"""Preferences that follow a stated rule, among crops of real photographs. No person gave them.

A text asks for one end of a quality, and the crop that lies nearer that end is preferred. Both
ends are asked for alike, so neither the text nor the picture alone says anything.
"""

from pathlib import Path
from random import Random

import numpy as np
import pytest
from PIL import Image

from mst_core.data.table import write_table

PHOTOS = Path("/usr/share/backgrounds/mate/nature")
needs_photos = pytest.mark.skipif(not PHOTOS.is_dir(), reason="needs Debian's mate-backgrounds")

# The words for each end, the measure, and the least difference that makes a pair.
QUALITIES = (
    ("bright", "dark", lambda rgb: rgb.mean(), 0.1),
    ("warm red", "cold blue", lambda rgb: (rgb[..., 0] - rgb[..., 2]).mean(), 0.15),
    ("colourful", "grey", lambda rgb: np.ptp(rgb, axis=-1).mean(), 0.15),
)
WORDINGS = ("a {} picture", "{} cover art", "something {} for a song", "a scene, very {}")
HEADER = ("axis", "text", "preferred", "other", "rater")


def crops(folder, grid, side, photos=None):
    """Each photograph as `grid` by `grid` files that do not overlap, with their measures."""
    folder.mkdir(parents=True, exist_ok=True)
    measures = {}
    for path in photos or sorted(PHOTOS.iterdir()):
        photo = Image.open(path)
        photo.draft("RGB", (grid * side,) * 2)
        whole = np.array(photo.resize((grid * side,) * 2))
        for row, column in np.ndindex(grid, grid):
            crop = whole[row * side :, column * side :][:side, :side]
            name = folder / f"{path.stem}{row}{column}.png"
            Image.fromarray(crop).save(name)
            measures[name] = [measure(crop / 255) for _, _, measure, _ in QUALITIES]
    return measures


def by_the_rule(measures, count, wordings=WORDINGS, seed=0):
    """`count` of (text, preferred, other)."""
    rng, names, pairs = Random(seed), list(measures), []
    while len(pairs) < count:
        quality = rng.randrange(len(QUALITIES))
        more, less, _, least = QUALITIES[quality]
        low, high = sorted(rng.sample(names, 2), key=lambda name: measures[name][quality])
        if measures[high][quality] - measures[low][quality] >= least:
            word, *pair = rng.choice([(more, high, low), (less, low, high)])
            pairs.append((rng.choice(wordings).format(word), *pair))
    return pairs


def shuffled(pairs, seed=0):
    rng = Random(seed)
    return [(text, *rng.sample(pair, 2)) for text, *pair in pairs]


def write_preferences(table, **by_axis):
    rows = [
        (axis, text, *(str(path.relative_to(table.parent)) for path in pair), "rule")
        for axis, pairs in by_axis.items()
        for text, *pair in pairs
    ]
    write_table(table, HEADER, rows)
    return table
