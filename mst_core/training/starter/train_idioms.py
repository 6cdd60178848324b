"""Teaching the idiom head which idioms a caption and its traits ask for."""

from collections.abc import Iterator

import torch
from torch.nn import functional

from ...backbones.starter.director import softmax_by_trait
from ...backbones.starter.idioms import IdiomHead
from ...backbones.starter.latent import IDIOM_OPTIONS, IDIOM_SIZES, TRAIT_SIZES
from ...backbones.starter.palette import TRAITS
from ...features.text import TEXT_WIDTH
from ..loop import Losses, Run, train
from .train_director import caption_batches

_CAPTIONS_PER_STEP = 6
_WORDLESS = 0.25  # the share of captions that it knows only by their traits, as it does a picture


def train_idioms(run: Run) -> IdiomHead:
    """An idiom head trained for `run`."""
    model = IdiomHead(TEXT_WIDTH)

    def losses(step: int) -> Iterator[Losses]:
        count = max(96, run.steps * _CAPTIONS_PER_STEP)
        for tokens, padding, chances in caption_batches(count, run.device, TRAITS | IDIOM_OPTIONS):
            odds, idioms = chances.split([sum(TRAIT_SIZES), sum(IDIOM_SIZES)], dim=1)
            # The director's traits are anywhere from its first odds to a final, or a wrong, choice.
            doubt, sharpness = torch.rand(2, len(odds), 1, device=run.device)
            logits = (odds + 0.004).log() + 2.5 * doubt * torch.randn_like(odds)
            traits = softmax_by_trait((1 + 2 * sharpness) * logits)
            guesses = model(traits, tokens, padding | (torch.rand_like(doubt) < _WORDLESS))
            pairs = zip(guesses.split(IDIOM_SIZES, 1), idioms.split(IDIOM_SIZES, 1), strict=True)
            errors = [functional.cross_entropy(*pair, label_smoothing=0.001) for pair in pairs]
            yield {"idiom": errors[0], "parts": torch.stack(errors[1:]).sum()}

    train(model, losses, run, learning_rate=2e-3)
    return model
