"""A LoRA on a UNet's attention, and its file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ...painting.rewards.axes import LORA_KIND, LORA_VERSION
from ...weights import save_weights

_ADAPTER = "reward"


@contextmanager
def new_lora(unet: Any, rank: int, seed: int) -> Iterator[nn.ParameterList]:
    """The weights of a LoRA that changes nothing yet, in float32. It is taken off again after."""
    from peft import LoraConfig

    config = LoraConfig(
        r=rank, lora_alpha=rank, target_modules=["to_q", "to_k", "to_v", "to_out.0"]
    )
    try:
        with torch.random.fork_rng(devices=[]):  # PEFT draws on the CPU
            torch.default_generator.manual_seed(seed)
            unet.add_adapter(config, _ADAPTER)
        weights = nn.ParameterList(weight for weight in unet.parameters() if weight.requires_grad)
        yield weights.float()
    finally:
        unet.unload_lora()


def lora_tensors(unet: Any) -> dict[str, Tensor]:
    """Under kohya's names, which ComfyUI's Load LoRA and Diffusers both read."""
    tensors = {}
    for name, layer in unet.named_modules():
        if hasattr(layer, "lora_A"):
            key = f"lora_unet_{name.replace('.', '_')}"
            tensors[f"{key}.lora_down.weight"] = layer.lora_A[_ADAPTER].weight.detach()
            tensors[f"{key}.lora_up.weight"] = layer.lora_B[_ADAPTER].weight.detach()
            tensors[f"{key}.alpha"] = torch.tensor(float(layer.lora_alpha[_ADAPTER]))
    return tensors


def save_lora(unet: Any, path: Path, **metadata: str) -> None:
    save_weights(lora_tensors(unet), path, kind=LORA_KIND, version=LORA_VERSION, **metadata)
