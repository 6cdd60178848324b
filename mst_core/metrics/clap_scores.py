"""How near a result is to the words that asked for it, as CLAP hears both."""

from collections.abc import Hashable, Sequence
from functools import lru_cache

import torch
from torch import Tensor

from ..cache import cached
from ..features.clap import CLAP_MODEL, embed_audio, embed_texts
from ..types import Score, Style
from ..weights import model_digest
from .captions import CAPTIONS
from .clips import ScoredClip
from .wording import AGAINST

NO_STYLE = "no style was given"
_NAMES = ("style_gained", "clap_score")
_OTHER_STYLES = f"{AGAINST}the other pairs' styles"
_BANK = f"{AGAINST}the caption bank"


def clap_embedding(clip: ScoredClip) -> Tensor:
    """A clip's CLAP embedding, (512,) of unit length."""
    return clip.embedding(model_digest(CLAP_MODEL), embed_audio)


@lru_cache(maxsize=256)  # every section of a piece asks again
def clap_texts(texts: tuple[str, ...]) -> Tensor:
    """The texts' CLAP embeddings, (texts, 512) of unit length."""
    return cached(("texts", model_digest(CLAP_MODEL), *texts), lambda: embed_texts(texts))


def undefined_style(reason: str) -> dict[str, Score]:
    return {name: Score(name, None, reason) for name in _NAMES}


def style_scores(
    styles: Sequence[Style], sources: Sequence[Tensor], results: Sequence[Tensor]
) -> list[dict[str, Score]]:
    """For each pair of embeddings, the result's cosine with its style, and the rise in it.

    The baseline puts the other pairs' styles in its place or, if there are none, the caption bank.
    """
    prompts = [tuple(style.prompts) for style in styles]
    known = {p: sum(weight * clap_texts((text,))[0] for text, weight in p) for p in set(prompts)}
    aims = torch.stack([torch.as_tensor(known[p]) for p in prompts])
    if len(known) > 1:
        wrong, note = mean_of_others(aims, prompts), _OTHER_STYLES
    else:
        wrong, note = clap_texts(CAPTIONS).mean(dim=0).expand_as(aims), _BANK
    return [
        {
            name: Score(name, float(aim @ heard), note, CLAP_MODEL, 1, float(other @ heard))
            for name, heard in zip(_NAMES, (after - before, after), strict=True)
        }
        for aim, other, before, after in zip(aims, wrong, sources, results, strict=True)
    ]


def paired_scores(
    name: str,
    model: str,
    rows: Tensor,
    aims: Tensor,
    groups: Sequence[Hashable],
    others: str = "the other songs' captions",
    alone: str = "",
) -> list[Score]:
    """The dot product of each row with its aim. The baseline takes the rows of the other groups.

    `others` names those rows in the note. One group has no baseline, and the note `alone`.
    """
    own = (rows * aims).sum(dim=1).tolist()
    if len(set(groups)) < 2:
        return [Score(name, value, alone, model, 1) for value in own]
    wrong = (mean_of_others(rows, groups) * aims).sum(dim=1).tolist()
    return [Score(name, a, AGAINST + others, model, 1, b) for a, b in zip(own, wrong, strict=True)]


def mean_of_others(rows: Tensor, groups: Sequence[Hashable]) -> Tensor:
    """For each row, the mean of those in every other group: all the wrong pairings, in linear time."""
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
    own = torch.tensor([numbers[group] for group in groups])
    sums = torch.zeros(len(numbers), rows.shape[1], dtype=torch.float64)
    sums.index_add_(0, own, rows.double())
    return ((sums.sum(dim=0) - sums[own]) / (len(own) - own.bincount()[own, None])).to(rows.dtype)
