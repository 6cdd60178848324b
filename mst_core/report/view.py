"""What the player shows, as the named files that `static/player.js` asks for."""

import io
import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from matplotlib import colormaps
from PIL import Image
from torch.nn import functional

from ..corrections import Corrections
from ..features.chroma import relative_chroma
from ..features.hearing import hear
from ..metrics.comparison import Comparison
from ..metrics.pair import compare_all
from ..metrics.takes import Take, ranked
from ..types import Audio, Frames, OnStep
from .pieces import MARGIN_S, OVERLAP_S, PIECE_S, bit_rate, pieces
from .sheet import sheet_view

INDEX = "view.json"
_COLUMNS = 8192  # of a chromagram, and of a waveform up to the length at which it needs more
_LEAST_PEAKS_PER_S = 20  # so that beats still show at the deepest zoom


def view_files(
    source: Audio,
    takes: Sequence[Take],
    *,
    files: Sequence[str] = (),
    region_s: tuple[float, float | None] | None = None,
    corrections: Corrections | None = None,
    on_step: OnStep | None = None,
) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content, ending with `INDEX`. Track 0 is the source, then best first.

    `takes` come with their scores over the whole piece, and `files` names the file of each. Takes of
    `region_s` are shown with their scores inside it. `corrections` apply to the lead sheet.
    """
    rows = {id(take): row for row, take in enumerate(takes)}
    # Takes of a region were ranked on it alone, which their scores over the whole cannot better.
    is_in_order = region_s or any(take.comparison.changed_s for take in takes)
    takes = takes if is_in_order else ranked(takes)
    tracks = [source, *(take.audio for take in takes)]
    bits_per_s = bit_rate(sum(track.duration_s for track in tracks))
    done, total = 0, sum(math.ceil(track.duration_s / PIECE_S) for track in tracks)
    for number, track in enumerate(tracks):
        for index, piece in enumerate(pieces(track, bits_per_s)):
            yield f"{number}-{index}.ogg", piece
            done += 1
            if on_step is not None:
                on_step(done, total)

    duration_s = max(track.duration_s for track in tracks)
    entries = [
        {"duration_s": track.duration_s, "peaks": _peaks(track, duration_s)} for track in tracks
    ]
    if takes:
        heard = (take.comparison.source_chroma for take in takes)
        longest = max(heard, key=lambda chroma: chroma.values.shape[1])
        for number, chroma in enumerate([longest, *(t.comparison.result_chroma for t in takes)]):
            yield f"{number}.png", _picture(chroma)
            entries[number]["chroma_s"] = chroma.values.shape[1] / chroma.rate_hz
    span_s = region_s and (region_s[0], region_s[1] or source.duration_s)
    shown = [take.comparison for take in takes]
    if span_s and takes:
        results, style = [take.audio for take in takes], shown[0].style
        shown = compare_all(source, results, style, corrections=corrections, region_s=span_s)
    for entry, take, scores in zip(entries[1:], takes, shown, strict=True):
        row = rows[id(take)]
        entry |= _facts(take, scores) | {"row": row, "file": files[row] if files else None}
    timing = {"piece_s": PIECE_S, "overlap_s": OVERLAP_S, "margin_s": MARGIN_S}
    view = {"version": 1, "duration_s": duration_s, **timing, "tracks": entries}
    view |= {"region_s": span_s, "sheet": sheet_view(hear(source, corrections))}
    yield INDEX, json.dumps(view, separators=(",", ":"), allow_nan=False).encode()


def _facts(take: Take, scores: Comparison) -> dict[str, Any]:
    sections = [section.as_dict() for section in take.comparison.sections]
    return {
        "seed": None if take.seed is None else str(take.seed),  # JavaScript would round a number
        "words": take.words,
        "scores": scores.as_dict() | {"sections": sections},
        "changed_s": take.comparison.changed_s if scores is take.comparison else None,
    }


def _peaks(audio: Audio, duration_s: float) -> list[int]:
    """0..255 of full scale, in even steps over `duration_s`."""
    count = math.ceil(min(max(_COLUMNS, _LEAST_PEAKS_PER_S * duration_s), 200 * duration_s))
    own = max(1, round(count * audio.duration_s / duration_s))
    edges = torch.linspace(0, audio.waveform.shape[1], own + 1, dtype=torch.float64).long()
    spans = audio.waveform.tensor_split(edges[1:-1], dim=1)
    peaks = torch.stack([span.abs().max() for span in spans]).clamp(max=1)
    return (functional.pad(peaks, (0, count - own)) * 255).round().long().tolist()


def _picture(chroma: Frames) -> bytes:
    """A PNG with a row for each pitch class, C at the bottom."""
    values = relative_chroma(chroma.values)
    values = functional.adaptive_avg_pool1d(values, min(_COLUMNS, values.shape[1]))
    image = Image.fromarray((values.flip(0).square() * 255).byte().numpy())
    image.putpalette(colormaps["magma"](range(256), bytes=True)[:, :3].tobytes())
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()
