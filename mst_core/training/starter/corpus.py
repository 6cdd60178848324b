"""Composed pieces as the encoder hears them, mistakes and all: what the band learns to play."""

from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from ...backbones.starter.encoder import encode
from ...backbones.starter.transcriber import Transcriber
from ...features.spectrum import RATE_HZ
from ...files import atomic
from .compose import compose
from .render import Soundfont, record, render

_PIECE_S = 10.0
_SHARD = 50
SCALE = 100  # values are stored as hundredths, in a byte


@torch.inference_mode()
def transcribed_pieces(
    transcriber: Transcriber, soundfonts: Sequence[Path], count: int, folder: Path
) -> tuple[Tensor, Tensor]:
    """`Sheet.notes` and `Sheet.pulse` of `count` pieces, times `SCALE`. They are kept in `folder`."""
    fonts: list[Soundfont] = []
    shards = []
    for first in tqdm(range(0, count, _SHARD), desc="corpus", unit="shard"):
        seeds = range(first, min(first + _SHARD, count))
        path = folder / f"{seeds.start}-{seeds.stop}.npz"
        if not path.exists():
            fonts = fonts or [Soundfont(font, RATE_HZ) for font in soundfonts]
            sheets = []
            for seed in seeds:
                rng = Random(2**40 + seed)  # none that the transcriber trained on
                torch.manual_seed(seed)
                dry = torch.from_numpy(render(compose(rng, _PIECE_S), rng.choice(fonts), rng))
                sheets.append(encode(transcriber, record(dry[None], RATE_HZ)[0], 0.0)[0])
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
