"""Teaching the director which traits a caption asks for, at every level of noise."""

from collections.abc import Iterator, Mapping
from random import Random

import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from ...backbones.starter.director import Director
from ...backbones.starter.latent import TRAIT_SIZES
from ...backbones.starter.palette import TRAITS
from ...features.text import TEXT_WIDTH, embed_tokens
from ..loop import Losses, Run, train
from .captions import Choices, describe_a_style, odds

_BATCH = 96
CAPTIONS_PER_STEP = 6  # so each is seen about 16 times, under different noise
_SMOOTHING = 0.002


def trait_odds(choices: Choices, traits: Mapping[str, tuple[str, ...]] = TRAITS) -> Tensor:
    """(options,): the chance of each. A trait that `choices` leaves out takes its first option."""
    chances = []
    for trait, options in traits.items():
        allowed = choices.get(trait, options[:1])
        chance = torch.zeros(len(options))
        chance[[options.index(option) for option in allowed]] = torch.tensor(odds(len(allowed)))
        chances.append(chance)
    return torch.cat(chances)


def caption_batches(
    count: int, device: torch.device, traits: Mapping[str, tuple[str, ...]] = TRAITS
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Endless (tokens, padding, odds of `traits`) of `count` captions. Some have no text at all."""
    styles = [describe_a_style(Random(seed)) for seed in range(count)]
    styles.sort(key=lambda style: len(style[0]))
    groups = []
    for first in tqdm(range(0, count, 4 * _BATCH), desc="captions", unit="group"):
        captions, choices = zip(*styles[first : first + 4 * _BATCH], strict=True)
        tokens, padding = embed_tokens(captions, str(device))
        chances = torch.stack([trait_odds(own, traits) for own in choices])
        groups.append((tokens.half(), padding, chances))
    while True:
        group = groups[int(torch.randint(len(groups), ()))]
        chosen = torch.randint(len(group[0]), (_BATCH,))
        tokens, padding, chances = (x[chosen].to(device) for x in group)
        # Noise on the tokens teaches a network to treat a word's neighbours in meaning alike.
        tokens = tokens.float()
        tokens = tokens + torch.randn_like(tokens) * tokens.std(dim=-1, keepdim=True) * 0.6
        # With no text at all it learns the unconditional flow that guidance pushes away from.
        yield tokens, padding | (torch.rand_like(chances[:, :1]) < 0.05), chances


def trait_noise(rows: int, generator: torch.Generator | None = None) -> Tensor:
    """Everything random in `trait_errors`."""
    return torch.randn(rows, 3, sum(TRAIT_SIZES), generator=generator)


def trait_errors(
    model: Director, tokens: Tensor, padding: Tensor, chances: Tensor, noise: Tensor
) -> Tensor:
    """(rows,): how badly `model` denoises traits that are drawn from `chances`."""
    uniform = torch.special.ndtr(noise[:, :2]).clamp(1e-7, 1 - 1e-7)
    races = (chances / -uniform[:, 0].log()).split(TRAIT_SIZES, dim=1)
    truths = [race.argmax(1) for race in races]
    clean = torch.cat([functional.one_hot(*x) for x in zip(truths, TRAIT_SIZES, strict=True)], 1)
    # A noisy one-hot, as log likelihoods, at this many deviations of signal over noise.
    clarity = 4 * uniform[:, 1, :1] ** 3
    evidence = clarity * (clarity * clean + noise[:, 2])
    logits = (model(evidence, tokens, padding) + evidence).split(TRAIT_SIZES, dim=1)
    errors = [
        functional.cross_entropy(*pair, label_smoothing=_SMOOTHING, reduction="none")
        for pair in zip(logits, truths, strict=True)
    ]
    return torch.stack(errors).mean(dim=0)


def train_director(run: Run) -> Director:
    """A director trained for `run`."""
    model = Director(TEXT_WIDTH)

    def losses(step: int) -> Iterator[Losses]:
        count = max(_BATCH, run.steps * CAPTIONS_PER_STEP)
        for tokens, padding, chances in caption_batches(count, run.device):
            errors = trait_errors(model, tokens, padding, chances, trait_noise(_BATCH).to(chances))
            yield {"traits": errors.mean()}

    train(model, losses, run, learning_rate=2e-3)
    return model
