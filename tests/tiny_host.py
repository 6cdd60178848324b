"""ComfyUI's own music models, tiny and with seeded random weights. Needs the host on sys.path.

As a custom node, this file stands in for the host's loaders, whose detection knows full sizes only.
"""

import io
import math
from collections import Counter
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import comfy.model_patcher
import comfy.sd
import comfy.supported_models
import torch
from comfy import model_management
from comfy.supported_models_base import ClipTarget

CPU = torch.device("cpu")
CALLS = Counter()  # of the parts that TinyCheckpoint has loaded
CONFIGS = {
    "ace": (
        "ACEStep",
        {
            "audio_model": "ace",
            "num_layers": 2,
            "num_attention_heads": 2,
            "attention_head_dim": 16,
            "mlp_ratio": 2.0,
            "ssl_latent_dims": [8, 8],
            "lyric_hidden_size": 32,
            "lyric_encoder_vocab_size": 6693,
        },
    ),
    "ace15": (
        "ACEStep15",
        {
            "audio_model": "ace1.5",
            "hidden_size": 32,
            "intermediate_size": 64,
            "num_heads": 2,
            "num_kv_heads": 1,
            "head_dim": 16,
            "num_dit_layers": 2,
            "num_lyric_layers": 1,
            "num_timbre_layers": 1,
            "num_tokenizer_layers": 1,
            "encoder_hidden_size": 32,
            "encoder_intermediate_size": 64,
            "encoder_num_heads": 2,
            "fsq_dim": 32,
        },
    ),
    "stable": (
        "StableAudio",
        {
            "audio_model": "dit1.0",
            "embed_dim": 64,
            "depth": 2,
            "num_heads": 1,
            "project_cond_tokens": True,
        },
    ),
}
FAMILIES = [name for name, (kind, _) in CONFIGS.items() if hasattr(comfy.supported_models, kind)]


def filled(network, device=CPU):
    """The host leaves its layers uninitialised. The numbers are drawn on `device`."""
    generator = torch.Generator(device).manual_seed(0)
    for name, weight in network.named_parameters():
        if (
            weight.numel() > 1e7 and weight.ndim == 2 and device == CPU
        ):  # a vocabulary, whose rows may repeat
            drawn = torch.randn(997, weight.shape[1], generator=generator).to(weight.dtype)
            torch.index_select(drawn, 0, torch.arange(len(weight)) % 997, out=weight.data)
            continue
        drawn = torch.randn(weight.shape, generator=generator, device=device)
        if name.endswith(("original0", "weight_g")) or (
            weight.ndim == 1 and name.endswith(("weight", "gamma"))
        ):
            weight.data.copy_(1 + 0.02 * drawn)
        else:
            weight.data.copy_(
                drawn / math.sqrt(weight[0].numel()) if weight.ndim > 1 else 0.02 * drawn
            )
    for name, buffer in network.named_buffers():
        if name.endswith("rotary_pos_emb.inv_freq"):
            buffer.copy_(1e4 ** -torch.linspace(0, 1, len(buffer)))
    return network


@torch.inference_mode()  # as loader nodes run
def tiny_model(family, dtype=torch.float32):
    import comfy.ldm.ace.model as ace
    from comfy.ldm.audio.embedders import NumberConditioner

    kind, unet = CONFIGS[family]
    config = getattr(comfy.supported_models, kind)(dict(unet))
    config.set_inference_dtype(dtype, None)
    seconds = filled(NumberConditioner(768, min_val=0, max_val=512))
    weights = seconds.state_dict(prefix="conditioner.conditioners.seconds_start.")
    weights |= seconds.state_dict(prefix="conditioner.conditioners.seconds_total.")
    lyrics = partial(
        ace.LyricEncoder, output_size=32, attention_heads=2, linear_units=32, num_blocks=1
    )
    with patch.object(ace, "LyricEncoder", lyrics):
        model = config.get_model(weights, device=CPU)
    filled(model.diffusion_model)
    return patcher(model)


def patcher(model):
    """As the host's loaders make it: on a GPU if it has one, and with dynamic VRAM if that is on."""
    kind = getattr(comfy.model_patcher, "CoreModelPatcher", comfy.model_patcher.ModelPatcher)
    return kind(model, model_management.get_torch_device(), model_management.unet_offload_device())


@torch.inference_mode()
def tiny_vae(family, dtype=torch.float32):
    if family != "ace":
        small = partial(comfy.sd.AudioOobleckVAE, channels=4, c_mults=[1, 1, 2, 2, 4])
        stage = filled(small(**({"strides": [2, 4, 4, 6, 10]} if family == "ace15" else {})))
        for name, gain in stage.named_parameters():
            if name.endswith(("original0", "weight_g")):
                gain *= 0.7  # or the residual blocks overflow half precision
        with patch.object(comfy.sd, "AudioOobleckVAE", small):
            return comfy.sd.VAE(sd=stage.state_dict(), dtype=dtype)
    from comfy.ldm.ace.vae import music_dcae_pipeline as pipeline

    widths, depths = (8, 8, 16, 16), (1, 1, 1, 1)
    dcae = {
        "attention_head_dim": 8,
        "encoder_block_out_channels": widths,
        "decoder_block_out_channels": widths,
        "encoder_layers_per_block": depths,
        "decoder_layers_per_block": depths,
    }
    vocoder = {
        "depths": depths,
        "dims": [8, 8, 8, 16],
        "num_mels": 16,
        "upsample_initial_channel": 128,
        "resblock_kernel_sizes": (3,),
        "resblock_dilation_sizes": ((1, 3, 5),),
    }
    stage = filled(pipeline.MusicDCAE(44_100, dcae, vocoder))
    with patch.object(pipeline, "MusicDCAE", lambda **_: stage):
        return comfy.sd.VAE(sd=stage.state_dict(), dtype=dtype)


@torch.inference_mode()
def tiny_clip(family):
    t5, data = {"num_layers": 1, "d_ff": 32, "num_heads": 2, "d_kv": 8}, {}
    if family == "stable":
        from comfy.text_encoders import sa_t5

        target, options = (
            ClipTarget(sa_t5.SAT5Tokenizer, sa_t5.SAT5Model),
            {"t5base_model_config": t5},
        )
    elif family == "ace":
        from comfy.text_encoders import ace

        target, data = ClipTarget(ace.AceT5Tokenizer, ace.AceT5Model), {"spiece_model": _pieces()}
        options = {"model_name": "t", "t_model_config": t5 | {"vocab_size": 64}}
    else:
        from comfy.text_encoders import ace15

        target = ClipTarget(ace15.ACE15Tokenizer, ace15.te(lm_model="none"))
        qwen = {
            "num_hidden_layers": 1,
            "intermediate_size": 32,
            "num_attention_heads": 2,
            "num_key_value_heads": 1,
        }
        options = {"model_name": "t", "t_model_config": qwen}
    clip = comfy.sd.CLIP(target, tokenizer_data=data, model_options=options)
    filled(clip.cond_stage_model)
    return clip


def _pieces():
    import sentencepiece

    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["the quick brown fox jumps over a lazy dog, 0123456789"]),
        model_writer=model,
        model_type="char",
        vocab_size=40,
        minloglevel=2,
    )
    return model.getvalue()


def tiny_parts(family):
    return SimpleNamespace(model=tiny_model(family), clip=tiny_clip(family), vae=tiny_vae(family))


class TinyCheckpoint:
    """Takes the place of CheckpointLoaderSimple, and of CLIPLoader through its second output."""

    RETURN_TYPES, FUNCTION = ("MODEL", "CLIP", "VAE"), "load"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"family": (FAMILIES,), "file": ("STRING", {})}}

    def load(self, family, file):
        parts = tiny_parts(family)
        parts.model.cached_patcher_init = (None, (file,))
        parts.vae.encode = partial(counted, "audio", parts.vae.encode)
        encode = parts.clip.encode_from_tokens_scheduled
        parts.clip.encode_from_tokens_scheduled = partial(counted, "text", encode)
        return parts.model, parts.clip, parts.vae


def counted(name, function, *given, **named):
    CALLS[name] += 1
    return function(*given, **named)


class EncodesSinceLastTime:
    RETURN_TYPES, FUNCTION, OUTPUT_NODE = (), "show", True

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"audio": ("AUDIO", {})}}

    def show(self, audio):
        return {"ui": {"encodes": [CALLS.pop(name, 0) for name in ("audio", "text")]}}


NODE_CLASS_MAPPINGS = {kind.__name__: kind for kind in (EncodesSinceLastTime, TinyCheckpoint)}
