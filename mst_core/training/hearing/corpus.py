"""Performances as the transcriber hears them, mistakes and all, with what was really played."""

from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from ...features.hearing.follower import candidates
from ...features.hearing.frames import BANDS, SPECTRAL_CUES, Transcript, cues, transcribe
from ...features.hearing.transcriber import ROWS, Transcriber
from ...features.hearing.vocabulary import METRE_NAMES
from ...features.rolls import LOW_PITCH
from ...features.spectrum import FRAME_RATE_HZ, RATE_HZ
from ...weights import load_weights, save_weights
from .grooves import CYMBALS, KICKS, SNARES
from .render import Soundfont, record, render
from .song import UNKNOWN, Part, Song
from .train_transcriber import mark

Clip = dict[str, Tensor]
CLIP_S = 1023 / FRAME_RATE_HZ
_SHARD = 50
_NEAR_FRAMES = 5
_KIND, _VERSION = "hearing corpus", 1


def recording(
    songs: Callable[[Random, float], Song], fonts: Sequence[Soundfont], seed: int, duration_s: float
) -> tuple[Tensor, Song]:
    """The wave of one performance, as if recorded, and what is in it."""
    rng = Random(seed)
    torch.manual_seed(seed)
    made = render(songs(rng, duration_s), rng.choice(fonts), rng)
    return record(torch.from_numpy(made.wave)[None], RATE_HZ)[0], made.song


@torch.no_grad()
def heard_clips(
    transcriber: Transcriber,
    songs: Callable[[Random, float], Song],
    fonts: Sequence[Soundfont],
    numbers: range,
    folder: Path,
) -> list[Clip]:
    """The clips with these `numbers`. They are kept in `folder`."""
    clips: dict[str, Clip] = {}
    for first in tqdm(numbers[::_SHARD], desc="corpus", unit="shard"):
        shard = range(first, min(first + _SHARD, numbers.stop))
        path = folder / f"{shard.start}-{shard.stop}.safetensors"
        if not path.exists():
            tensors: Clip = {}
            for number in shard:  # none that the transcriber trained on
                wave, song = recording(songs, fonts, 2**40 + number, CLIP_S)
                heard = transcribe(transcriber, wave, 0.0)
                clip = _clip(heard, song) | (_melody(heard, song) if song.has_known_tune else {})
                tensors |= {f"{number}/{name}": value for name, value in clip.items()}
            save_weights(tensors, path, kind=_KIND, version=_VERSION)
        for name, value in load_weights(path, kind=_KIND, version=_VERSION).items():
            clips.setdefault(name.split("/")[0], {})[name.split("/")[1]] = value
    return list(clips.values())


def imagined_clip(songs: Callable[[Random, float], Song], rng: Random) -> Clip:
    """A clip whose transcript is made from its notes, with random mistakes and no sound.

    It costs a fiftieth of one that is rendered and transcribed, so none is ever used twice.
    """
    song, frames = songs(rng, CLIP_S), round(CLIP_S * FRAME_RATE_HZ) + 1
    rolls, drums = np.zeros((5, ROWS, frames), np.float32), np.zeros((3, frames), np.float32)
    manners = {
        part: (
            rng.uniform(0.5, 1),
            rng.choice((0, 1, 2)) * rng.random(),
            0.45 * rng.random() ** 2,
            rng.uniform(0.3, 1),
        )
        for part in song.programs
    }
    age_s = np.arange(frames, dtype=np.float32) / FRAME_RATE_HZ
    for start_s, end_s, pitch, velocity, part in song.notes:
        gain, decay, missed, attack = manners[part]
        if start_s < 0 or rng.random() < missed * (part != Part.LEAD):
            continue
        start_s, clarity = max(0, start_s + rng.gauss(0, 0.006)), rng.uniform(attack, 1)
        if part == Part.DRUMS:
            for row, keys in zip(drums, (KICKS, SNARES, CYMBALS), strict=True):
                mark(row, start_s, clarity * (pitch in keys))
            continue
        pitch += rng.choice((12, 12, -12, 19, 1)) * (rng.random() < 0.04)
        span = slice(round(start_s * FRAME_RATE_HZ), round(end_s * FRAME_RATE_HZ) + 2)
        sounding, onset, lead, bass, level = rolls[:, min(max(0, pitch - LOW_PITCH), ROWS - 1)]
        level[span] = gain * velocity / 110 * np.exp(-decay * age_s[: len(level[span])])
        sounding[span], lead[span] = (
            rng.uniform(0.5, 1),
            rng.random() ** (0.3 if part == Part.LEAD else 9),
        )
        bass[span] = part == Part.BASS
        mark(onset, start_s, clarity)
    sounding, onset, lead, bass, level = torch.from_numpy(rolls)
    level = (level / (level.max() + 1e-6) + 0.5 * level.roll(12, 0) * rng.random() + 0.15).clamp(
        max=1
    )
    unheard = torch.zeros(BANDS, frames)
    fields = sounding, onset, lead, bass, onset, lead, level, level, torch.from_numpy(drums)
    clip = _clip(Transcript(*fields, unheard, unheard, unheard), song)
    clip["rhythm"][SPECTRAL_CUES] = 0
    return clip


def _melody(heard: Transcript, song: Song) -> Clip:
    """The follower's candidates, and for each: whether a melody note begins, and its share of one."""
    notes, found = candidates(heard)
    held, begins = torch.zeros_like(heard.lead), torch.zeros(len(notes.row))
    for note in (note for note in song.notes if note.part == Part.LEAD):
        start, end, row = (
            note.start_s * FRAME_RATE_HZ,
            note.end_s * FRAME_RATE_HZ,
            note.pitch - LOW_PITCH,
        )
        held[row, max(0, round(start)) : round(end) + 2] = 1
        misses = (notes.start - start).abs() + 1000 * (notes.row != row)
        if len(misses) and misses.min() <= _NEAR_FRAMES:
            begins[misses.argmin()] = 1
    return found._asdict() | {"is_melody": torch.stack([begins, notes.mean(held)], dim=1)}


def _clip(heard: Transcript, song: Song) -> Clip:
    rhythm, harmony = cues(heard)
    metre = METRE_NAMES.index(song.metre) if song.beats else UNKNOWN
    return {
        "rhythm": rhythm.half(),
        "harmony": harmony.half(),
        "beats": torch.from_numpy(np.array(song.beats, np.float32).reshape(-1, 3)),
        "facts": torch.tensor([metre, song.key]),
        "span_s": torch.tensor(
            [song.notes[0].start_s, max(n.end_s for n in song.notes)] if song.notes else [0.0, 0.0]
        ),
    }
