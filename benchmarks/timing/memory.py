"""The memory that the transcriber works in, apart from the song and its latents."""

from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from mst_core.features.hearing.transcriber import Transcriber


class LargestCalls:
    """Keeps the largest input of each network from here on."""

    def __init__(self) -> None:
        self._calls: dict[nn.Module, tuple[int, Any]] = {}
        nn.modules.module.register_module_forward_pre_hook(self._note)

    def _note(self, network: nn.Module, inputs: Any) -> None:
        if isinstance(network, Transcriber):
            size = sum(leaf.numel() for leaf in tree_leaves(inputs) if isinstance(leaf, Tensor))
            if size > self._calls.get(network, (0,))[0]:
                # A view would keep a whole latent alive.
                self._calls[network] = size, tree_map_only(Tensor, Tensor.clone, inputs)

    @torch.no_grad()
    def peak_mb(self) -> float:
        """The most that torch's allocator holds when those calls are made again."""
        with torch.profiler.profile(profile_memory=True) as profile:
            for network, (_, inputs) in self._calls.items():
                network(*inputs)
        events = sorted(profile.profiler.kineto_results.events(), key=lambda e: e.start_ns())
        return max(accumulate(e.nbytes() for e in events if e.name() == "[memory]")) / 1e6
