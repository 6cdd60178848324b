"""Backbones by the names that the `backbone` option takes."""

from pathlib import Path

from ..options import OPTIONS
from ..types import Abilities, Backbone
from ..weights import find_device


def abilities_of(name: str) -> Abilities:
    """What the backbone of this name can do. It loads no weights."""
    OPTIONS["backbone"].require("backbone", name)
    if name == "maa3":
        from .maa3.backbone import MakeAnAudio3

        return MakeAnAudio3.abilities
    from .starter.backbone import Starter

    return Starter.abilities


def load_backbone(name: str, weights: Path | None, device: str | None) -> Backbone:
    OPTIONS["backbone"].require("backbone", name)
    if name == "maa3":
        from .maa3.backbone import load_maa3

        return load_maa3(weights, find_device(device))
    from .starter.backbone import load_starter

    return load_starter(weights, find_device(device))
