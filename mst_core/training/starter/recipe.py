"""The whole training of the starter, stage by stage."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import nn

from ...backbones.starter.backbone import part_path, save_part, shipped_band
from ...errors import require_range
from ...files import require_output
from ..hearing.recipe import read_library
from ..hearing.render import require_soundfonts
from ..loop import Run
from .fit_voices import fit_voices
from .train_band import scored_rhythms, train_band
from .train_director import train_director
from .train_idioms import train_idioms

STEPS = {"band": 1_500, "director": 10_000, "idioms": 3_000}


def train_starter(
    folder: Path,
    soundfonts: Sequence[Path] | None,
    device: torch.device,
    *,
    libraries: Sequence[Path] = (),
    scale: float = 1.0,
    minutes: float = math.inf,
) -> None:
    """Leave a starter's weight files in `folder`, going on from whatever is there already.

    The band learns from the scores in `libraries`. With none, it is the shipped one.
    """
    require_range("scale", scale, 0.00001, 100)
    require_range("minutes", minutes, 0.01, math.inf)
    require_output(part_path(folder, "voices"), inputs=())
    fonts = require_soundfonts(soundfonts)
    pieces = [piece for library in libraries for piece in read_library(library)]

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
        return train_band(scored_rhythms(pieces), run) if pieces else shipped_band()

    if not part_path(folder, "voices").exists():
        save_part(fit_voices(fonts), folder, "voices")
    stage("band", band)
    stage("director", train_director)
    stage("idioms", train_idioms)
