"""Make-An-Audio 3 with random weights, in the files and the layout of its release."""

import string
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
import yaml
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from mst_core.backbones.maa3.checkpoint import DIT_PREFIX, T5_PREFIX, VAE_PREFIX
from mst_core.backbones.maa3.dit import DiT
from mst_core.backbones.maa3.vae import VAE, VAESizes
from mst_core.backbones.maa3.vocoder import Vocoder, VocoderSizes

CHECKPOINT = "music_generation/119.ckpt"
VOCODER, ARGS = "bigvnat/best_netG.pt", "bigvnat/args.yml"
TOKENIZER = "flan-t5-large/tokenizer.json"
TEXT_WIDTH = 16
TINY_VAE = VAESizes(80, 20, stem=32, widths=[32, 32], blocks=1, kernel=5, halved=[0])
TINY_VOCODER = VocoderSizes(80, 16, [8, 32], [16, 64], "2", [3], [[1, 3]], "snakebeta", True)


def write_tiny_maa3(folder, wide=False) -> Path:
    """Fill `folder`, with the same weights every time, and return it.

    A `wide` one has two blocks, and layers large enough for half precision and for mapping.
    """
    t5 = {"d_model": TEXT_WIDTH, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    if not wide:
        return _write(folder, (24, 1, 1), TINY_VAE, TINY_VOCODER, t5)
    vocoder = replace(TINY_VOCODER, upsample_initial_channel=256)
    return _write(folder, (264, 11, 2), replace(TINY_VAE, widths=[32, 160]), vocoder, t5)


def write_full_maa3(folder) -> Path:
    """At the sizes of the release."""
    t5 = {"d_model": 1024, "d_kv": 64, "d_ff": 2816, "num_layers": 24, "num_heads": 16}
    vae = VAESizes(80, 20, stem=384, widths=[384, 768, 1536], blocks=2, kernel=5, halved=[0])
    stages, blocks = ([4, 4, 2, 2, 2, 2], [8, 8, 4, 4, 4, 4]), ("1", [3, 7, 11], [[1, 3, 5]] * 3)
    vocoder = VocoderSizes(80, 1536, *stages, *blocks, "snakebeta", True)
    return _write(folder, (768, 32, 16), vae, vocoder, t5 | {"vocab_size": 32_128})


def _write(folder, dit_sizes, vae, vocoder, t5):
    from transformers import T5Config, T5EncoderModel

    folder, tokenizer = Path(folder), letter_tokenizer()
    for name in (CHECKPOINT, VOCODER, TOKENIZER):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / TOKENIZER))
    sizes = {"vocab_size": tokenizer.get_vocab_size(), "feed_forward_proj": "gated-gelu"} | t5
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        dit = DiT(20, t5["d_model"], *dit_sizes)
        for block in dit.blocks:
            block.attention.gate.fill_(1)  # at 0, no word would be attended to
        write_checkpoint(folder, dit, VAE(vae), T5EncoderModel(T5Config(**sizes)))
        write_vocoder(folder, vocoder)
    return folder


def write_checkpoint(folder, dit, vae, t5):
    weights = {"scale_factor": torch.tensor(4.0), "betas": torch.zeros(1000)}
    for prefix, network in ((DIT_PREFIX, dit), (VAE_PREFIX, vae), (T5_PREFIX, t5)):
        weights |= network.state_dict(prefix=prefix)
    optimiser = {"param_groups": [{"lr": np.float64(3e-6)}]}
    torch.save({"state_dict": weights, "optimizer_states": [optimiser]}, folder / CHECKPOINT)


def write_vocoder(folder, sizes):
    taps = np.kaiser(12, 4.6638) * np.sinc((np.arange(12) - 5.5) / 2)
    weights = {}
    for name, value in Vocoder(sizes).state_dict().items():
        if name.endswith("bias"):  # random ones would drown the mel in a steady buzz
            weights[name] = torch.zeros_like(value)
        elif name.endswith("filter"):
            weights[name] = value.new_tensor(taps / taps.sum()).view_as(value)
        else:
            weights[name] = value
    last = weights["conv_post.weight_v"]
    last -= last.mean(dim=-1, keepdim=True)  # so that the wave has no offset
    torch.save({"generator": weights}, folder / VOCODER)
    (folder / ARGS).write_text(yaml.safe_dump({**asdict(sizes), "sampling_rate": 16_000}))


def letter_tokenizer():
    """Like T5's, with a token for each letter."""
    pieces = ["<pad>", "</s>", "<unk>", "▁", ",", *string.ascii_letters]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=2))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="$A </s>", special_tokens=[("</s>", 1)]
    )
    return tokenizer
