"""The whole training of the starter, stage by stage."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import nn

from ...backbones.starter.backbone import part_path, save_part
from ...errors import require_range
from ...files import require_output
from ..hearing.render import require_soundfonts
from ..loop import Run
from .corpus import transcribed_pieces
from .fit_voices import fit_voices
from .train_band import train_band
from .train_director import train_director

STEPS = {"band": 14_000, "director": 10_000}
PIECES = 750


def train_starter(
    folder: Path,
    soundfonts: Sequence[Path] | None,
    device: torch.device,
    *,
    scale: float = 1.0,
    minutes: float = math.inf,
) -> None:
    """Leave a starter's three weight files in `folder`, going on from whatever is there already."""
    require_range("scale", scale, 0.00001, 100)
    require_range("minutes", minutes, 0.01, math.inf)
    require_output(part_path(folder, "voices"), inputs=())
    fonts = require_soundfonts(soundfonts)

    def stage(part: str, fit: Callable[[Run], nn.Module]) -> None:
        if not part_path(folder, part).exists():
            torch.manual_seed(0)
            run = Run(
                folder / "checkpoints" / f"{part}.pt",
                math.ceil(scale * STEPS[part]),
                device,
                minutes,
            )
            save_part({name: x.half() for name, x in fit(run).state_dict().items()}, folder, part)

    def band(run: Run) -> nn.Module:
        count = math.ceil(scale * PIECES)
        return train_band(*transcribed_pieces(fonts, count, folder / "corpus"), run)

    if not part_path(folder, "voices").exists():
        save_part(fit_voices(fonts), folder, "voices")
    stage("band", band)
    stage("director", train_director)
