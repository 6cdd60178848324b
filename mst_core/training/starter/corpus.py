"""Composed pieces as the encoder hears them, mistakes and all: what the band learns to play."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from ...backbones.starter.encoder import encode
from ...features.hearing import hear
from ...features.spectrum import RATE_HZ
from ...files import atomic
from ...types import Audio
from ..hearing.compose import compose
from ..hearing.corpus import recording
from ..hearing.render import Soundfont, load_soundfonts

_PIECE_S = 10.0
_SHARD = 50
SCALE = 100  # values are stored as hundredths, in a byte


@torch.inference_mode()
def transcribed_pieces(
    soundfonts: Sequence[Path], count: int, folder: Path
) -> tuple[Tensor, Tensor]:
    """`Sheet.notes` and `Sheet.pulse` of `count` pieces, times `SCALE`. They are kept in `folder`."""
    fonts: list[Soundfont] = []
    shards = []
    for first in tqdm(range(0, count, _SHARD), desc="corpus", unit="shard"):
        seeds = range(first, min(first + _SHARD, count))
        path = folder / f"{seeds.start}-{seeds.stop}.npz"
        if not path.exists():
            fonts = fonts or load_soundfonts(soundfonts)
            sheets = []
            for seed in seeds:
                wave, _ = recording(compose, fonts, 2**40 + seed, _PIECE_S)
                sheets.append(encode(hear(Audio(wave[None], RATE_HZ)), wave)[0])
            notes, pulse = (
                (torch.stack(field) * SCALE).round().to(torch.int8).numpy()
                for field in list(zip(*sheets, strict=True))[:2]
            )
            with atomic(path) as scratch, scratch.open("wb") as file:
                np.savez_compressed(file, notes=notes, pulse=pulse)
        shards.append(dict(np.load(path)))
    notes, pulse = (
        np.concatenate([shard[name] for shard in shards]) for name in ("notes", "pulse")
    )
    return torch.from_numpy(notes), torch.from_numpy(pulse)
