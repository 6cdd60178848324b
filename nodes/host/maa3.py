"""Make-An-Audio 3 under the host's memory management."""

from collections.abc import Callable, Iterable
from functools import partial

import torch
from comfy import model_management
from comfy.model_patcher import ModelPatcher
from torch import Tensor

from ...mst_core.backbones.codec.estimators import EXACT_SPAN_S
from ...mst_core.backbones.maa3.backbone import MakeAnAudio3
from ...mst_core.types import ChromaEstimator, Encoded, EstimateChroma, Frames

_WORKING_BYTES = 2 * 2**30
_GRADIENT_BYTES_PER_S = 1.7e9  # that its decoder and vocoder keep for exact guidance


class ManagedMakeAnAudio3(MakeAnAudio3):
    """ComfyUI moves it to `device` when it is used, and to `offload` when it needs the room.

    Nothing else may hold `model`: the host can free only what is dropped with this backbone.
    """

    def __init__(self, model: MakeAnAudio3, device: torch.device, offload: torch.device) -> None:
        super().__init__(model.dit, model.codec, model.text_encoder)
        self._patcher = ModelPatcher(self.networks, device, offload)

    def activate(self) -> None:
        _load(self._patcher, _WORKING_BYTES)
        self.to(self._patcher.load_device)

    def listener(
        self, source: Encoded, is_exact: bool, whole: bool, on_step: Callable[[], None]
    ) -> ChromaEstimator:
        estimator = super().listener(source, is_exact, whole, on_step)
        if not is_exact:
            return estimator
        span_s = source.latent.shape[-1] / self.frame_rate_hz if whole else EXACT_SPAN_S
        needed = span_s * _GRADIENT_BYTES_PER_S
        return estimator._replace(
            estimate=partial(_with_room, self._patcher, needed, estimator.estimate)
        )


def _with_room(
    patcher: ModelPatcher, needed_bytes: float, hear: EstimateChroma, latent: Tensor
) -> Iterable[Frames]:
    _load(patcher, needed_bytes)
    return hear(latent)


def _load(patcher: ModelPatcher, spare_bytes: float) -> None:
    model_management.load_models_gpu([patcher], spare_bytes, force_full_load=True)
