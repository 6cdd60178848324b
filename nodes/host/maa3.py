"""Make-An-Audio 3 under the host's memory management."""

import torch
from comfy import model_management
from comfy.model_patcher import ModelPatcher

from ...mst_core.backbones.maa3.backbone import MakeAnAudio3

_WORKING_BYTES = 2 * 2**30


class ManagedMakeAnAudio3(MakeAnAudio3):
    """ComfyUI moves it to `device` when it is used, and to `offload` when it needs the room."""

    def __init__(self, model: MakeAnAudio3, device: torch.device, offload: torch.device) -> None:
        super().__init__(model.dit, model.codec, model.text_encoder)
        self._patcher = ModelPatcher(self.networks, device, offload)

    def activate(self) -> None:
        model_management.load_models_gpu([self._patcher], _WORKING_BYTES, force_full_load=True)
        self.to(self._patcher.load_device)
