"""Where an adapter joins a backbone: hooks that live only as long as one call of the network."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.hooks import RemovableHandle

from ...types import AttentionSites, Read, Velocity
from ..hooks import hook_input, hook_output


def between(query: nn.Module, output: nn.Module, read: Read) -> Iterator[RemovableHandle]:
    """The usual `Site`: the queries attend to the picture, and that is added before `output`."""
    asked: list[Tensor] = []
    yield hook_output(query, lambda _, __, queries: asked.append(queries))
    yield hook_input(output, lambda _, heard: heard[0] + read(asked.pop()))


class ImageKeysValues(NamedTuple):
    """A picture's keys and values for each block. Both are (blocks, rows or 1, tokens, width)."""

    mount: AttentionSites
    keys: Tensor
    values: Tensor

    def placed(self, device: torch.device | None) -> "ImageKeysValues":
        """A copy on `device`, with its rotary positions applied to the keys."""
        keys = torch.stack([self._rotated(block) for block in self.keys.to(device)])
        return ImageKeysValues(replace(self.mount, rotate=None), keys, self.values.to(device))

    @contextmanager
    def attached(self) -> Iterator[None]:
        with ExitStack() as hooks:  # clones of a model share its network, so none may stay behind
            for site, keys, values in zip(self.mount.sites, self.keys, self.values, strict=True):
                for handle in site(partial(self._read, keys, values)):
                    hooks.enter_context(handle)
            yield

    def _read(self, keys: Tensor, values: Tensor, queries: Tensor) -> Tensor:
        heads = self.mount.heads, self.mount.head_size
        keys, values = (x.unflatten(-1, heads) for x in (self._rotated(keys), values))
        keys, values = (
            x.to(queries).expand(len(queries), -1, -1, -1).transpose(1, 2) for x in (keys, values)
        )
        queries = queries.reshape(*queries.shape[:2], *heads).transpose(1, 2)
        read = functional.scaled_dot_product_attention(queries, keys, values)
        return read.transpose(1, 2).flatten(2)

    def _rotated(self, keys: Tensor) -> Tensor:
        if self.mount.rotate is None:
            return keys
        # The picture's segment lies before the first frame, whatever the music's length.
        positions = torch.arange(-keys.shape[1], 0, device=keys.device)
        return self.mount.rotate(keys.unflatten(-1, (self.mount.heads, -1)), positions).flatten(-2)


def with_picture(
    picture: ImageKeysValues | None, inner: Velocity, device: torch.device | None = None
) -> Velocity:
    """Wrap a velocity so that its network, on `device`, attends to the picture in each call."""
    if picture is None:
        return inner
    placed = picture.placed(device)

    def velocity(x: Tensor, sigma: float) -> Tensor:
        with placed.attached():
            return inner(x, sigma)

    return velocity
