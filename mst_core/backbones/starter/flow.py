"""The starter's flow: from a noisy latent and a prompt to the expected clean latent."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .book import VOICINGS, read_book
from .director import Director, softmax_by_trait
from .idioms import IdiomHead
from .latent import (
    BACKING,
    CHOICE_AMPLITUDE,
    FLAGS,
    IDIOM_OPTIONS,
    IDIOM_SIZES,
    SHEET_AMPLITUDE,
    STROKE_AMPLITUDE,
    Chart,
    blank_chart,
    by_idiom,
    by_trait,
    pack,
    unpack,
)
from .palette import GROOVE_IDIOMS, IDIOM_TRAITS, IDIOMS, TRAITS
from .patterning import Patterning

Prompts = Sequence[tuple[Tensor, float]]  # text tokens, (1, length, width), and their weights
_FORBIDDEN = -40.0  # the log odds of an option that a wish rules out
_UNHEARD = 0.02  # an idiom with less weight than this is left out of the mean
_FILM_IDIOMS = ("cinematic", "ambient", "arpeggios")  # of epic, horror and fantasy scores
_LEVEL_ROWS = {"chords": slice(0, 1), "bass": slice(1, 2), "drums": slice(2, None)}


class FlowCondition(NamedTuple):
    """A style as the flow takes it."""

    prompts: Prompts
    allowed: Mapping[str, frozenset[str]]  # for any trait or idiom, the options that may be chosen
    as_played: bool = False  # the backing is the recording's own, so no pattern is chosen


class Flow(NamedTuple):
    """The networks, and one song for them to arrange."""

    director: Director
    head: IdiomHead
    patterning: Patterning
    emphasis: Tensor  # of the song's own chart
    seed: int

    def denoise(self, brief: FlowCondition, x: Tensor, sigma: float) -> Tensor:
        """The mean clean latent behind `x`. The velocity is (x - mean) / sigma."""
        noisy, clean = unpack(x), blank_chart(x.shape[-1])
        clean.tune[:], clean.harmony[:] = (
            (evidence(rows, sigma, SHEET_AMPLITUDE) - 3).sigmoid() for rows in noisy[:2]
        )
        clean.emphasis[:] = self.emphasis
        traits, idioms = self._choose(brief, noisy, sigma)
        clean.traits[:], clean.idioms[:] = traits[:, None], idioms[:, None]
        if not brief.as_played:
            self._arrange(clean, noisy, (1 - sigma) * (STROKE_AMPLITUDE / sigma) ** 2)
        return pack(clean)

    def _choose(self, brief: FlowCondition, noisy: Chart, sigma: float) -> tuple[Tensor, Tensor]:
        """Once for the whole latent, which keeps one band from the first bar to the last."""
        device = self.director.queries.device
        seen, seen_idioms = (
            (evidence(rows.mean(dim=-1), sigma, CHOICE_AMPLITUDE) + _FORBIDDEN * mask)[None].to(
                device
            )
            for rows, mask in (
                (noisy.traits, ruled_out(TRAITS, brief.allowed)),
                (noisy.idioms, ruled_out(IDIOM_OPTIONS, brief.allowed)),
            )
        )
        traits, idioms = [], []
        for tokens, weight in brief.prompts:
            logits = self.director(seen, tokens) + seen
            odds = (self.head(softmax_by_trait(logits), tokens) + seen_idioms).split(
                IDIOM_SIZES, -1
            )
            if IDIOMS[int(odds[0].argmax())] in _FILM_IDIOMS:
                # The director offers a film score a tuba, which only a wish should bring in.
                by_trait(logits)["bass"][:, TRAITS["bass"].index("tuba")] += _FORBIDDEN / 2
            traits.append(weight * softmax_by_trait(logits))
            idioms.append(weight * torch.cat([each.softmax(dim=-1) for each in odds], dim=-1))
        return torch.cat(traits).sum(dim=0).cpu(), torch.cat(idioms).sum(dim=0).cpu()

    def _arrange(self, clean: Chart, noisy: Chart, clarity: float) -> None:
        """Write each part's patterns into `clean`, in the idioms that it holds."""
        clean.arranged[:] = 1
        for number, part in enumerate(BACKING):
            for name, weight in _part_idioms(clean, part):
                seen = clarity * getattr(noisy, part)
                strokes, levels = self.patterning.denoise(name, part, seen, self.seed)
                getattr(clean, part).add_(strokes, alpha=weight)
                clean.levels[:, _LEVEL_ROWS[part]] += weight * levels
                page = read_book()[name]
                clean.manners[number] += weight * (("swing" in page.flags) - 0.5)
                if part == "chords":
                    flags = [
                        *(own in page.flags for own in FLAGS),
                        *(page.voicing == own for own in VOICINGS),
                    ]
                    clean.manners[3:] += weight * (torch.tensor(flags).float()[:, None] - 0.5)
        for own, seen in zip(clean.position, clarity * noisy.position, strict=True):
            own[:] = self.patterning.position(seen, self.seed)
        clean.variation[:] = self.patterning.variation(clarity * noisy.variation)


def evidence(noisy: Tensor, sigma: float, amplitude: float) -> Tensor:
    """The log likelihood ratio of a clean value of 1 against one of 0."""
    return (1 - sigma) * (noisy - (1 - sigma) / 2) * (amplitude / sigma) ** 2


def ruled_out(traits: Mapping[str, Sequence[str]], allowed: Mapping[str, frozenset[str]]) -> Tensor:
    """(options,): true for each option of `traits` that is not `allowed`."""
    return torch.tensor(
        [option not in allowed.get(trait, own) for trait, own in traits.items() for option in own]
    )


def _part_idioms(chart: Chart, part: str) -> Iterator[tuple[str, float]]:
    """The idioms that `part` may be played in, with weights that sum to 1."""
    idioms = by_idiom(chart.idioms[:, 0])
    own = idioms[tuple(IDIOM_TRAITS)[BACKING.index(part)]]
    weights: dict[str, float] = defaultdict(float)
    for name, weight in zip(IDIOMS, (own[0] * idioms["idiom"] + own[1:]).tolist(), strict=True):
        if not read_book()[name].patterns[part]:
            groove = int(by_trait(chart.traits[:, 0])["groove"][1:].argmax())
            name = GROOVE_IDIOMS[TRAITS["groove"][1 + groove]]
        weights[name] += weight
    likeliest = sorted(weights.items(), key=lambda pair: -pair[1])[:3]
    kept = [(name, weight) for name, weight in likeliest if weight >= _UNHEARD] or likeliest[:1]
    total = math.fsum(weight for _, weight in kept)
    return ((name, weight / total) for name, weight in kept)
