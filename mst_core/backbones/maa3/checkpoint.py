"""The released files as networks. Sizes come from the files, and every name must match."""

import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
import yaml
from torch import Tensor, nn

from ...errors import MSTError, bare_name
from ...files import open_input
from ...weights import load_pickle, load_safetensors
from .codec import MelCodec
from .dit import DiT
from .mapping import note_mapped
from .mel import MEL_BANDS, MEL_HOP, SAMPLE_RATE_HZ
from .precision import narrow_linears
from .release import Release
from .sizes import under
from .text import TextEncoder, read_tokenizer, t5_sized_for
from .vae import VAE
from .vocoder import Vocoder, VocoderSizes

DIT_PREFIX, VAE_PREFIX = "model.diffusion_model.", "first_stage_model."
T5_PREFIX = "cond_stage_model.transformer."
_MUSIC = "Make-An-Audio 3's music checkpoint"
_MISSHAPEN = (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError)
Weights = Mapping[str, Tensor]


def read_release(release: Release, precision: torch.dtype) -> tuple[DiT, MelCodec, TextEncoder]:
    """Load the networks on the CPU. The files are mapped, not read, so a wrong one is refused at once."""
    path = release.checkpoint
    weights = _entry(path, "state_dict", _MUSIC)
    if under(weights, "cond_stage_model.caption_encoder."):
        raise MSTError(
            f"{bare_name(path)} is Make-An-Audio 3's text-to-audio model; "
            "use the one in music_generation."
        )
    dit = fill(DiT.sized_for, under(weights, DIT_PREFIX), path, _MUSIC)
    scale = weights.get("scale_factor", torch.zeros(0))
    if scale.numel() != 1 or not 0 < float(scale) < math.inf:
        raise MSTError(
            f"{bare_name(path)} has no usable scale_factor; use the authors' file as it is."
        )
    vae = _vae(release, under(weights, VAE_PREFIX), dit)
    vocoder = _vocoder(*release.vocoder())
    text = _text_encoder(release, under(weights, T5_PREFIX), dit)
    narrow_linears(dit, precision)
    return dit, MelCodec(vae, vocoder, float(scale), precision), text


def fill[Net: nn.Module](
    build: Callable[[Weights], Net], weights: Weights, path: Path, role: str
) -> Net:
    """The frozen network that `build` makes for `weights`, holding them. `role` is `path`'s."""
    try:
        with torch.device("meta"):  # takes no memory, and no random numbers
            network = build(weights)
    except KeyError as error:
        raise _wrong(path, role, f"it lacks {error.args[0]}") from error
    except _MISSHAPEN as error:
        raise _wrong(path, role, "its layers have other shapes") from error
    needed = network.state_dict()
    for name in [*needed, *weights]:
        if name not in weights:
            raise _wrong(path, role, f"it lacks {name}")
        if name not in needed:
            raise _wrong(path, role, f"it has an unknown layer, {name}")
        if weights[name].shape != needed[name].shape:
            raise _wrong(path, role, f"its {name} has another shape")
    network.load_state_dict({name: value.float() for name, value in weights.items()}, assign=True)
    return network.eval().requires_grad_(False)


def _wrong(path: Path, role: str, reason: str) -> MSTError:
    return MSTError(f"{bare_name(path)} is not {role} ({reason}); download it again.")


def _entry(path: Path, entry: str, role: str) -> dict[str, Tensor]:
    content = load_pickle(path)
    content = content if isinstance(content, Mapping) else {}
    if not isinstance(content.get(entry), Mapping):
        is_vocoder = "generator" in content
        raise _wrong(path, role, "it is a vocoder" if is_vocoder else f"it has no {entry}")
    weights = {str(name): value for name, value in content[entry].items() if torch.is_tensor(value)}
    with open_input(path) as file:
        if file.read(2) == b"PK":  # torch's older format is read, not mapped
            note_mapped(weights.values())
    return weights


def _vae(release: Release, weights: Weights, dit: DiT) -> VAE:
    path, role = release.checkpoint, _MUSIC
    if not weights:
        path, role = release.vae(), "Make-An-Audio 3's VAE"
        weights = _entry(path, "state_dict", role)
    # A VAE saved by its own training also holds that training's discriminator.
    weights = {name: value for name, value in weights.items() if not name.startswith("loss.")}
    vae = fill(VAE.sized_for, weights, path, role)
    found = vae.sizes.bands, vae.sizes.channels, vae.stride * MEL_HOP
    needed = MEL_BANDS, dit.channels, MelCodec.hop
    _require_match(f"The VAE in {bare_name(path)}", "mel bands, channels and hop", found, needed)
    return vae


def _vocoder(path: Path, args_path: Path) -> Vocoder:
    args = _read_args(args_path)
    try:
        with torch.device("meta"):
            vocoder = Vocoder(VocoderSizes(*(args[field.name] for field in fields(VocoderSizes))))
    except _MISSHAPEN as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else "its sizes are not valid"
        raise _wrong(args_path, "the vocoder's settings", reason) from error
    found = vocoder.bands, vocoder.hop, args.get("sampling_rate", SAMPLE_RATE_HZ)
    needed = MEL_BANDS, MEL_HOP, SAMPLE_RATE_HZ
    _require_match(
        f"The vocoder in {bare_name(args_path)}", "mel bands, hop and sample rate", found, needed
    )
    role = f"the vocoder that its {args_path.name} describes"
    return fill(lambda _: vocoder, _entry(path, "generator", role), path, role)


def _read_args(path: Path) -> dict[str, Any]:
    try:
        with open_input(path) as file:
            args = yaml.safe_load(file)
    except yaml.YAMLError:
        args = None
    if not isinstance(args, dict):
        raise _wrong(path, "the vocoder's settings", "it is not a plain YAML table")
    return args


def _text_encoder(release: Release, weights: Weights, dit: DiT) -> TextEncoder:
    path, role = release.checkpoint, _MUSIC
    if not weights:
        path, role = release.t5(), "flan-t5-large"
        weights = load_safetensors(path, prefixes=("shared.", "encoder."))
    if "shared.weight" in weights:  # one table under two names, of which a file may keep one
        weights = {"encoder.embed_tokens.weight": weights["shared.weight"], **weights}
    tokenizer_path = release.tokenizer()
    tokenizer = read_tokenizer(tokenizer_path)
    t5 = fill(t5_sized_for, weights, path, role)
    t5.set_input_embeddings(t5.shared)  # so that it holds one table
    vocabulary, width = t5.shared.weight.shape
    _require_match(f"The text encoder in {bare_name(path)}", "channels", width, dit.text_width)
    if tokenizer.get_vocab_size() > vocabulary:
        raise MSTError(
            f"{bare_name(tokenizer_path)} is not the tokenizer of the text encoder; "
            "download flan-t5-large's."
        )
    return TextEncoder(t5, tokenizer)


def _require_match(part: str, what: str, found: object, needed: object) -> None:
    if found != needed:
        raise MSTError(
            f"{part} does not match the model: its {what} are {found}, not {needed}; "
            "use the authors'."
        )
