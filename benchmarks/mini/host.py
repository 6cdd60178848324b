"""The miniature as ComfyUI's own MODEL and VAE, and those as the plugin's host backbone."""

import os
import sys
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

import torch
from torch import nn

from .sizes import Size
from .text import WordEncoder
from .vae import MiniatureVAE

_ROOT = Path(__file__).parents[2]
_ACE_VAE_KEY = "vocoder.backbone.channel_layers.0.0.bias"  # by which the host tells its kind


@cache
def start_host(folder: Path) -> None:
    """Import the ComfyUI at COMFYUI_PATH, on the CPU, with its own files in `folder`."""
    sys.path.insert(0, os.environ["COMFYUI_PATH"])
    arguments = import_module("comfy.cli_args").args
    arguments.cpu = arguments.use_pytorch_cross_attention = True
    arguments.base_directory = str(folder)
    for name, path in (("plugin", _ROOT), ("plugin.nodes", _ROOT / "nodes")):
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__path__ = [str(path)]


def plugin(name: str) -> Any:
    """One of the plugin's modules, under a name of its own, as ComfyUI loads it."""
    return import_module(f"plugin.{name}")


def ace_step(size: Size) -> Any:
    """A MODEL of the host's ACE-Step 1 class, with seeded random weights."""
    import comfy.ldm.ace.model as ace
    from comfy.model_patcher import ModelPatcher
    from comfy.supported_models import ACEStep

    shape = {"num_layers": size.layers, "num_attention_heads": size.heads, "mlp_ratio": 2.5}
    unused = {"ssl_latent_dims": [], "lyric_hidden_size": 32, "lyric_encoder_vocab_size": 1}
    config = ACEStep({"audio_model": "ace", "max_position": 4096, **shape, **unused})
    config.set_inference_dtype(torch.float32, None)
    lyrics = partial(
        ace.LyricEncoder, output_size=32, attention_heads=2, linear_units=32, num_blocks=1
    )
    cpu = torch.device("cpu")
    with patch.object(ace, "LyricEncoder", lyrics):
        model = config.get_model({}, device=cpu)
    _initialise(model.diffusion_model)
    return ModelPatcher(model, cpu, cpu)


def _initialise(network: nn.Module) -> None:
    """The host leaves its layers empty."""
    generator = torch.Generator().manual_seed(0)
    for name, weight in network.named_parameters():
        if weight.ndim == 1:
            weight.data.fill_(float(name.endswith("weight")))
        else:
            weight.data.normal_(std=0.6 * weight[0].numel() ** -0.5, generator=generator)


def host_backbone(model: Any, stage: MiniatureVAE) -> Any:
    from comfy.ldm.ace.vae import music_dcae_pipeline
    from comfy.sd import VAE

    with patch.object(music_dcae_pipeline, "MusicDCAE", lambda **_: stage):
        vae = VAE(sd=stage.state_dict() | {_ACE_VAE_KEY: torch.zeros(1)}, dtype=torch.float32)
    return plugin("nodes.host.backbone").HostBackbone(model, WordEncoder(), vae)
