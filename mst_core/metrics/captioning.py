"""How good a caption is, and the music made from it (MusePainter, Tables 6 and 5)."""

from collections.abc import Callable, Hashable, Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..cache import cached
from ..features.clap import CLAP_MODEL
from ..features.text import TEXT_MODEL, embed_sentences
from ..types import Score
from ..weights import model_digest
from .clap_scores import clap_embedding, clap_texts, paired_scores
from .clips import ScoredClip
from .imsm import NO_CLIP, ClipEmbedder
from .reference import Embedder, no_weights

CAPTION_SCORES = ("clip_text", "clap_text", "minilm_text", "clap_audio")
LIKENESS_SCORES = ("clap_likeness", "kl")


def caption_scores(
    captions: Sequence[str],
    references: Sequence[str],
    clips: Sequence[ScoredClip],
    songs: Sequence[Hashable],
    clip_embedder: ClipEmbedder | None = None,
) -> list[dict[str, Score]]:
    """For each caption, its cosine with its reference in three spaces, and with its clip in CLAP's.

    The baseline puts the captions of all other songs in its place.
    """
    readers: dict[str, tuple[str, Callable[[str], Tensor]]] = {
        **({"clip_text": (clip_embedder.model, clip_embedder.embed_text)} if clip_embedder else {}),
        "clap_text": (CLAP_MODEL, _by_clap),
        "minilm_text": (TEXT_MODEL, meaning),
        "clap_audio": (CLAP_MODEL, _by_clap),
    }
    found = [{"clip_text": Score("clip_text", None, NO_CLIP)} for _ in captions]
    for name, (model, read) in readers.items():
        said = torch.stack([read(caption) for caption in captions])
        aims = map(_heard, clips) if name == "clap_audio" else map(read, references)
        cosines = paired_scores(name, model, said, torch.stack(list(aims)), songs)
        for scores, score in zip(found, cosines, strict=True):
            scores[name] = score
    return found


def meaning(text: str) -> Tensor:
    """A text's MiniLM embedding, (384,) of unit length."""
    key = ("texts", model_digest(TEXT_MODEL), text)
    return cached(key, lambda: embed_sentences([text])[0])


def likeness_scores(
    originals: Sequence[ScoredClip],
    made: Sequence[ScoredClip],
    songs: Sequence[Hashable],
    embedders: Mapping[str, Embedder],
) -> list[dict[str, Score]]:
    """How much each piece that was `made` from a caption sounds like the clip that it describes.

    The cosine's baseline puts what was made from other songs' captions in its place.
    """
    heard, aims = (torch.stack(list(map(_heard, clips))) for clips in (made, originals))
    cosines = paired_scores("clap_likeness", CLAP_MODEL, heard, aims, songs)
    return [
        {"clap_likeness": cosine, "kl": _kl(original, result, embedders.get("cnn14"))}
        for cosine, original, result in zip(cosines, originals, made, strict=True)
    ]


def tag_divergence(original: Tensor, made: Tensor) -> float:
    """KL(original || made) in nats, between softmaxes of two (1, tags) of logits."""
    first, second = (logits.double().log_softmax(dim=-1) for logits in (original, made))
    return float(functional.kl_div(second, first, reduction="sum", log_target=True))


def _kl(original: ScoredClip, made: ScoredClip, tagger: Embedder | None) -> Score:
    if tagger is None or tagger.tag is None:
        return Score("kl", None, no_weights("cnn14"))
    logits = []
    for clip in (original, made):
        logits.append(tagger.tag(tagger.embed(clip)))
        clip.release()
    if not all(map(len, logits)):
        return Score("kl", None, "a clip is too short", tagger.model)
    return Score("kl", tag_divergence(*logits), "", tagger.model, 1)


def _by_clap(text: str) -> Tensor:
    return clap_texts((text,))[0]


def _heard(clip: ScoredClip) -> Tensor:
    embedding = clap_embedding(clip)
    clip.release()
    return embedding
