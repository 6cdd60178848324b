"""CLAP, which puts music and words in one space. It describes and scores; it never steers."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..audio.conform import mono
from ..types import Audio
from ..weights import pretrained, pretrained_part, pretrained_tokenizer, unit_embeddings
from .excerpts import excerpts

CLAP_MODEL = "laion/clap-htsat-fused"
_RATE_HZ, _WINDOW_S, _MAX_WINDOWS = 48_000, 10, 12


@cache
def _clap() -> tuple[Any, Any, Any]:
    """The model, its tokenizer and its feature extractor.

    ClapProcessor would hold the last two, but Transformers 4.57 renamed its audio argument.
    """
    from transformers import ClapFeatureExtractor, ClapModel

    model = pretrained(ClapModel, CLAP_MODEL)
    tokenizer = pretrained_tokenizer(CLAP_MODEL, model)
    return model, tokenizer, pretrained_part(ClapFeatureExtractor, CLAP_MODEL)


def embed_audio(audio: Audio) -> Tensor:
    """A unit embedding, (512,): the mean over up to twelve 10 s windows, spread through the piece."""
    wave, size = _levelled(audio), _WINDOW_S * _RATE_HZ
    count = min(_MAX_WINDOWS, math.ceil(len(wave) / size))
    starts = torch.linspace(0, max(0, len(wave) - size), count).long().tolist()
    embeddings = [_embed(wave[start : start + size]) for start in starts]
    return functional.normalize(torch.stack(embeddings).mean(dim=0), dim=0)


def embed_excerpts(audio: Audio, most: int) -> Tensor:
    """Unit embeddings, (excerpts, 512), of up to `most` windows of 10 s that are not silent."""
    waves = (_levelled(part) for part in excerpts(audio, _WINDOW_S, most))
    return torch.stack([_embed(wave[: _WINDOW_S * _RATE_HZ]) for wave in waves])


@torch.no_grad()
def embed_texts(texts: Sequence[str]) -> Tensor:
    """Unit embeddings, (texts, 512)."""
    model, tokenizer, _ = _clap()
    inputs = tokenizer(list(texts), return_tensors="pt", padding=True, truncation=True)
    return unit_embeddings(model.get_text_features(**inputs))


embed_wordings = cache(embed_texts)  # for a fixed tuple of texts, which is embedded only once


def logit_scale() -> Tensor:
    """What CLAP multiplies its cosines by, before a softmax over texts."""
    return _clap()[0].logit_scale_a.detach().exp()


def _levelled(audio: Audio) -> Tensor:
    wave = mono(audio, _RATE_HZ)
    return 0.1 * wave / (wave.std() + 1e-9)


@torch.no_grad()
def _embed(window: Tensor) -> Tensor:
    model, _, extractor = _clap()
    inputs = extractor([window.numpy()], sampling_rate=_RATE_HZ, return_tensors="pt")
    # The extractor marks one clip of every batch as long, which changes its embedding.
    inputs["is_longer"][:] = False
    return unit_embeddings(model.get_audio_features(**inputs))[0]
