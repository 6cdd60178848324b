"""Copies of sounds and pictures in which only the content tells one system from another.

Tags and embedded workflows are dropped. An item's results share one format, one length or size
and, being uncompressed, one number of bytes.
"""

import logging
import math
import secrets
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from ..audio.conform import fit_length, mono, resample
from ..audio.loudness import CEILING, loudness_lufs
from ..audio.read import read_audio
from ..audio.write import write_audio
from ..errors import MSTError, bare_name
from ..features.picture import open_picture
from ..files import atomic
from ..types import Audio

_RATE = 48_000
_LUFS = -23.0  # EBU R 128, which leaves room for the peaks of nearly all music
_MAX_MINUTES = 5
_SIDE = 1024
_GREY = "#909090"


def copy_sounds(paths: Sequence[Path], folder: Path, *, keep_loudness: bool) -> list[str]:
    """The names of stereo WAV copies in `folder`. Silence makes each as long as the longest."""
    sounds = [_sound(path, keep_loudness) for path in paths]
    samples = max(sound.shape[1] for sound in sounds)
    names = [f"{secrets.token_hex(12)}.wav" for _ in paths]
    for path, sound, name in zip(paths, sounds, names, strict=True):
        if (short_s := (samples - sound.shape[1]) / _RATE) > 1:
            logging.getLogger(__name__).warning(
                "%s ends %.1f s before another result of its item, which raters may notice.",
                *(bare_name(path), short_s),
            )
        write_audio(Audio(fit_length(sound, samples), _RATE), folder / name)
    return names


def copy_pictures(paths: Sequence[Path], folder: Path) -> list[str]:
    """The names of PNG copies in `folder`, which cover equal areas and are padded to one size."""
    pictures = [open_picture(path, _SIDE) for path in paths]
    area = max(math.prod(picture.size) for picture in pictures)
    sizes = np.array([np.array(p.size) * math.sqrt(area / math.prod(p.size)) for p in pictures])
    sizes = (sizes * min(1, _SIDE / sizes.max())).round().clip(min=1).astype(int)
    size = int(sizes[:, 0].max()), int(sizes[:, 1].max())
    names = [f"{secrets.token_hex(12)}.png" for _ in paths]
    for picture, (width, height), name in zip(pictures, sizes.tolist(), names, strict=True):
        fitted = Image.new("RGB", size, _GREY)
        scaled = picture.resize((width, height), Image.Resampling.LANCZOS)
        fitted.paste(scaled, ((size[0] - width) // 2, (size[1] - height) // 2))
        with atomic(folder / name) as scratch:
            fitted.save(scratch, "PNG", compress_level=0)
    return names


def _sound(path: Path, keep_loudness: bool) -> torch.Tensor:
    """(2, samples) at `_RATE`. Only the gain changes: a limiter would alter what is judged."""
    audio = read_audio(path)
    if audio.duration_s > 60 * _MAX_MINUTES + 1:
        raise MSTError(
            f"{bare_name(path)} is longer than a study's limit of {_MAX_MINUTES} minutes; trim it."
        )
    if len(audio.waveform) == 2:
        sound = resample(audio.waveform, audio.sample_rate, _RATE)
    else:
        sound = mono(audio, _RATE).repeat(2, 1)
    if (peak := float(sound.abs().max())) == 0:
        return sound
    if keep_loudness:
        return sound / max(1.0, peak)
    gain = 10 ** ((_LUFS - loudness_lufs(Audio(sound, _RATE))) / 20)
    return sound * min(gain, CEILING / peak)
