"""The LoRAs of `mst train image-lora`, known by what their files say of them."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import MSTError, bare_name
from ..painting.rewards.axes import AXES, LORA_KIND, LORA_VERSION
from ..weights import damaged, read_metadata

_NOUN, _MAKER = "reward LoRA", "mst train image-lora"


class Tuning(NamedTuple):
    axis: str
    weight: float  # of the reward loss in training: equation 14's lambda


def read_loras(given: Sequence[Path]) -> dict[Tuning, tuple[Path, ...]]:
    """From files, and folders at any depth. Several of one axis and weight are repeated runs."""
    found: dict[Tuning, list[Path]] = {}
    for path in dict.fromkeys(file.resolve() for one in given for file in _files(Path(one))):
        found.setdefault(_tuning(path), []).append(path)
    order = sorted(found, key=lambda tuning: (AXES.index(tuning.axis), tuning.weight))
    return {tuning: tuple(found[tuning]) for tuning in order}


def _files(path: Path) -> list[Path]:
    files = sorted(path.rglob("*-lora.safetensors")) if path.is_dir() else [path]
    if not files:
        raise MSTError(f"{bare_name(path)} holds no {_NOUN}; make one with {_MAKER}.")
    return files


def _tuning(path: Path) -> Tuning:
    said = read_metadata(path, kind=LORA_KIND, version=LORA_VERSION, noun=_NOUN, maker=_MAKER)
    try:
        tuning = Tuning(said["axis"], float(said["weight"]))
    except (KeyError, ValueError) as error:
        raise damaged(path, _NOUN) from error
    if tuning.axis not in AXES or not math.isfinite(tuning.weight):
        raise damaged(path, _NOUN)
    return tuning
