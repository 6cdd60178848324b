"""How true to its music, and how rich, a draft of a visual brief is. Both measures are our own."""

from collections.abc import Mapping, Sequence
from statistics import fmean, harmonic_mean

import torch
from torch import Tensor

from ..features.text import TEXT_MODEL
from ..metrics.captioning import meaning
from ..painting.phrases import content
from ..painting.tokens import count_tokens
from ..types import Score

DRAFT_SCORES = ("grounding", "richness", "harmonic_mean")
_TIE = 1e-6


def draft_scores(
    texts: Mapping[str, str], written: Mapping[str, str], caption: str, others: Sequence[str]
) -> dict[str, Score]:
    """Of `texts`, by dimension. `written` is all that was drafted for each, at any length.

    `caption` is of the music, and `others` are the captions of other songs.
    """
    phrases = [phrase for text in texts.values() for phrase in text.split(", ") if phrase]
    rich = fmean(richness(text, written[name]) for name, text in texts.items())
    scores = {
        "tokens": Score("tokens", fmean(map(count_tokens, texts.values()))),
        "richness": Score("richness", rich),
    }
    if not (phrases and others):
        lack = "it needs another song with another caption" if phrases else "nothing was written"
        return scores | {name: Score(name, None, lack) for name in ("grounding", "harmonic_mean")}
    said, wrong = (torch.stack([meaning(text) for text in them]) for them in (phrases, others))
    true = grounding(said, meaning(caption), wrong)
    return scores | {
        "grounding": Score("grounding", true, model=TEXT_MODEL),
        "harmonic_mean": Score("harmonic_mean", float(harmonic_mean([true, rich]))),
    }


def grounding(phrases: Tensor, caption: Tensor, others: Tensor) -> float:
    """How often a phrase is nearer to its own caption than to another. Chance is 0.5, as is a tie."""
    leads = (phrases @ caption)[:, None] - phrases @ others.T
    return float((0.5 + 0.5 * leads.sign() * (leads.abs() > _TIE)).mean())


def richness(text: str, written: str) -> float:
    """The share of the distinct words in `written` that `text` holds."""
    offered = content(written)
    return len(content(text) & offered) / max(1, len(offered))
