"""Filling one of our networks from the file that its authors published."""

from pathlib import Path

import torch
from torch import Tensor, nn

from ..errors import MSTError, bare_name
from ..weights import load_pickle, load_safetensors, without_weights


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Read named tensors from safetensors or from a PyTorch checkpoint, whose code never runs."""
    if path.suffix.lower() == ".safetensors":
        return load_safetensors(path)
    stored = load_pickle(path)
    stored = stored.get("model", stored) if isinstance(stored, dict) else None
    named = stored.items() if isinstance(stored, dict) else ()
    return {name: value for name, value in named if isinstance(value, Tensor)}


def filled[Network: nn.Module](
    kind: type[Network], tensors: dict[str, Tensor], path: Path, wanted: str
) -> Network:
    """A network that holds `tensors`. `wanted` names the file that would fit."""
    network, state = without_weights(kind), {}
    for name, blank in network.state_dict().items():
        if not blank.is_floating_point():  # a count of batches
            state[name] = torch.zeros_like(blank, device="cpu")
        elif name in tensors and tensors[name].shape == blank.shape:
            state[name] = tensors[name].float()
        else:
            raise MSTError(
                f"{bare_name(path)} has no {name} of shape {tuple(blank.shape)}; use {wanted}."
            )
    network.load_state_dict(state, assign=True)
    return network.eval().requires_grad_(False)
