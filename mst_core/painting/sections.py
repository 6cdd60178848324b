"""Where a song changes most."""

import math
from itertools import pairwise

import torch

from ..audio.conform import mono
from ..errors import MSTError
from ..features.spectrum import FRAME_RATE_HZ, RATE_HZ, mel_db
from ..types import Audio

SHORTEST_S = 3
_MOST_CELLS = 600  # the places where a cut may fall


def find_sections(audio: Audio, count: int) -> list[tuple[float, float]]:
    """The (start, end) in seconds of `count` stretches within which the spectrum varies least.

    This is optimal segmentation by dynamic programming (Bellman, 1961). None is under a third of
    the mean length, or a pause or a last chord would take a picture for itself.
    """
    if audio.duration_s < count * SHORTEST_S:
        raise MSTError(
            f"The recording lasts {audio.duration_s:.1f} s, which is too short for {count} sections "
            f"of at least {SHORTEST_S} s; ask for fewer."
        )
    level_db = mel_db(mono(audio, RATE_HZ), 60.0)
    cells = count * min(_MOST_CELLS // count, 2 * level_db.shape[1] // FRAME_RATE_HZ // count)
    cell_s = audio.duration_s / cells
    spectra = torch.nn.functional.adaptive_avg_pool1d(level_db, cells).T.double()
    sums = torch.nn.functional.pad((spectra - spectra.mean(dim=0)).cumsum(dim=0), (0, 0, 1, 0))
    lengths = torch.arange(cells + 1) - torch.arange(cells + 1)[:, None]  # (start, end)
    least = min(cells // count, max(math.ceil(SHORTEST_S / cell_s), cells // count // 3))
    # The variance that a stretch's own mean explains.
    gains = (torch.cdist(sums, sums).square() / lengths).masked_fill(lengths < least, -torch.inf)
    best, starts = gains[0], []
    for _ in range(count - 1):
        best, start = (best[:, None] + gains).max(dim=0)
        starts.append(start)
    edges = [cells]
    for start in reversed(starts):
        edges.insert(0, int(start[edges[0]]))
    times_s = [round(edge * cell_s, 2) for edge in (0, *edges)]
    return list(pairwise(times_s))
