"""Parting the singer from the band, with Hybrid Transformer Demucs (Rouard et al., 2023)."""

import json
from collections.abc import Iterator
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ..errors import MSTError, bare_name
from ..types import Audio, OnStep
from .conform import fit_length, resample
from .limits import require_audio

DEMUCS_MODEL, _FILE = "adefossez/HTDemucs", "955717e8.safetensors"
_CLASSES = ("demucs.htdemucs.HTDemucs", "demucs.hdemucs.HDemucs", "demucs.demucs.Demucs")
_OVERLAP = 0.25
_BLOCK_STRIDES = 24  # about two minutes, which bounds the memory that four stems take


class Stems(NamedTuple):
    """Vocals and backing, in the recording's rate, channels and length. They add up to it."""

    vocals: Audio
    backing: Audio


def load_separator(weights: Path | None = None, *, otherwise: str = "") -> Any:
    """Demucs, downloaded or from a safetensors file. Call it before slow work, as it may refuse.

    `otherwise` is what the user can do without it, such as "add --keep-vocals".
    """
    way_out = f", or {otherwise}." if otherwise else "."
    if find_spec("demucs") is None or find_spec("demucs.hf") is None:
        raise MSTError(f'Separating vocals needs Demucs; run pip install "demucs>=4.1"{way_out}')
    if weights is None:
        from huggingface_hub import hf_hub_download

        try:
            weights = Path(hf_hub_download(DEMUCS_MODEL, _FILE))
        except OSError as error:
            raise MSTError(
                f"The model {DEMUCS_MODEL} could not be downloaded from huggingface.co; "
                f"check the connection{way_out}"
            ) from error
    return _load(weights)


def separate_vocals(
    audio: Audio,
    separator: Any = None,
    *,
    device: torch.device | str = "cpu",
    on_step: OnStep | None = None,
) -> Stems:
    """`separator` comes from `load_separator`. Channels go through it two at a time."""
    require_audio(audio, "The audio")
    model = load_separator() if separator is None else separator
    pairs, vocals = audio.waveform.split(2), []
    for number, pair in enumerate(pairs):
        mix, blocks = resample(pair, audio.sample_rate, model.samplerate).expand(2, -1), []
        for block, count in _vocal_blocks(model, mix, device):
            blocks.append(block if len(pair) == 2 else block.mean(dim=0, keepdim=True))
            if on_step is not None:
                on_step(number * count + len(blocks), len(pairs) * count)
        voice = resample(torch.cat(blocks, dim=1), model.samplerate, audio.sample_rate)
        vocals.append(fit_length(voice, pair.shape[1]))
    voice = torch.cat(vocals)
    return Stems(Audio(voice, audio.sample_rate), Audio(audio.waveform - voice, audio.sample_rate))


def _vocal_blocks(
    model: Any, mix: Tensor, device: torch.device | str
) -> Iterator[tuple[Tensor, int]]:
    """Each block of the voice in `mix` (2, samples), and how many blocks there are.

    Blocks and their margins lie on Demucs's own grid of windows, so they join as one pass would.
    """
    from demucs.apply import apply_model

    stride = int((1 - _OVERLAP) * int(model.samplerate * model.segment))
    size, mean, scale = _BLOCK_STRIDES * stride, mix.mean(), mix.std()
    starts = range(0, mix.shape[1], size)
    for start in starts:
        margin = min(start, stride)
        block = (mix[:, start - margin : start + size + stride] - mean) / (scale + 1e-8)
        # Shifts are random, and without them a recording always separates the same way.
        try:
            stems = apply_model(model, block[None], shifts=0, overlap=_OVERLAP, device=device)[0]
        finally:
            model.cpu()  # it is cached, and no host could free it on a GPU
        yield stems[model.sources.index("vocals"), :, margin : margin + size] * scale, len(starts)


@lru_cache(maxsize=1)
def _load(weights: Path) -> Any:
    from demucs.hf import load_safetensors_model

    try:
        with safe_open(weights, framework="pt") as file:
            metadata = file.metadata() or {}
        # Demucs imports and calls whatever the file names, so only its own networks may be named.
        structure = json.dumps(json.loads(metadata.get("structure", "{}")))
        if metadata.get("klass") not in _CLASSES or '"_class"' in structure:
            raise ValueError(metadata.get("klass"))
        model = load_safetensors_model(weights)
        model.sources.index("vocals")
    except (OSError, SafetensorError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise MSTError(
            f"{bare_name(weights)} is not a Demucs safetensors file with a vocals stem; "
            f"use {_FILE} from huggingface.co/{DEMUCS_MODEL}."
        ) from error
    return model.eval()
