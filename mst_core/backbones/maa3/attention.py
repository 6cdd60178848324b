"""The transformer's attention: where an adapter joins it, and where RF-Edit finds its values."""

from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from ...types import AttentionSites, ValueHook
from ..adapter.mount import between
from ..codec.value_hooks import value_hooks
from .dit import DiT, rotate, turns_at

MODEL_NAME = "Make-An-Audio 3"


def mount_maa3(dit: DiT) -> AttentionSites:
    blocks: Any = dit.blocks
    return AttentionSites(
        MODEL_NAME,
        [partial(between, block.attention.q_rotated, block.attention.wo) for block in blocks],
        blocks[0].attention.heads,
        dit.head_size,
        dit.text_width,
        lambda keys, positions: rotate(keys, turns_at(positions, dit.head_size)),
    )


def tap_dit(dit: DiT, tap: ValueHook) -> AbstractContextManager[None]:
    blocks: Any = dit.blocks
    return value_hooks([block.attention.wv for block in blocks], tap)
