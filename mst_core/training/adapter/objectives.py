"""The training objectives of the package's own backbones."""

import copy
import zlib
from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ...backbones.adapter.mount import ImageKeysValues
from ...backbones.codec.backbone import fingerprint
from ...backbones.maa3.backbone import TRAINED_FRAMES, MakeAnAudio3
from ...backbones.maa3.dit import timestep
from ...backbones.starter.attention import mount_starter
from ...backbones.starter.backbone import Starter
from ...backbones.starter.director import softmax_by_trait
from ...backbones.starter.encoder import heard_traits
from ...backbones.starter.latent import PARTS, TRAIT_SIZES, by_trait
from ...backbones.starter.lexicon import INSTRUMENT_WORDS
from ...errors import MSTError
from ...features.hearing import hear
from ...types import Audio, Backbone
from ..starter.captions import describe_a_style, pick
from ..starter.train_director import trait_errors, trait_noise
from .frozen import Frozen
from .objective import Objective, TrainingExample, noised, plain_words

_HEARD_LOG_ODDS = 3.0  # in favour of what the transcriber hears, which is often wrong
_SURE, _NAMED_LOG_ODDS = 0.6, 12.0  # words this sure of the lead instrument keep it
_OTHER_WORDS = 8


class StarterObjective:
    """The director's own objective: the picture reaches the band only through the traits.

    The transcriber hears three instruments and whether there are drums, so a clip's traits are
    the director's reading of its caption, given those. Words beside a picture are mostly not its
    caption, so it also meets other words, and learns to fill in only what they leave open.
    """

    def __init__(self, starter: Starter) -> None:
        self._starter = starter
        with torch.inference_mode(False):
            self._director = copy.deepcopy(starter.director)
        self.mount, self.device = mount_starter(self._director), self._director.queries.device
        self.fingerprint = self.mount.weights

    def prepare(self, audio: Audio, text: str) -> dict[str, list[Tensor]]:
        text, rng = plain_words(text), Random(zlib.crc32(audio.waveform[0].numpy().tobytes()))
        others = [_other_words(rng) for _ in range(_OTHER_WORDS)]
        tokens = [self._starter.tokens(words) for words in ("", text, *others)]
        odds = [self._odds(tokens[1], self._heard(audio))] * 2
        for words, alone in zip(others, tokens[2:], strict=True):
            named = torch.zeros(1, sum(TRAIT_SIZES))
            by_trait(named)["lead"] += by_trait(self._odds(alone, named))["lead"] > _SURE
            odds.append(
                self._odds(self._starter.tokens(f"{words}, {text}"), _NAMED_LOG_ODDS * named)
            )
        return {"tokens": [words[0].cpu() for words in tokens], "odds": odds}

    def _odds(self, tokens: Tensor, evidence: Tensor) -> Tensor:
        evidence = evidence.to(self.device)
        return softmax_by_trait(self._director(evidence, tokens) + evidence)[0].cpu()

    def _heard(self, audio: Audio) -> Tensor:
        """(1, options): log odds for the traits that the transcriber hears."""
        evidence = torch.zeros(1, sum(TRAIT_SIZES))
        sheet = hear(audio)
        if sheet.has_notes or sheet.drums:  # or else the caption is all there is
            heard = by_trait(heard_traits(sheet)[None])
            for part in PARTS:
                by_trait(evidence)[part] += heard[part]
            by_trait(evidence)["groove"][:, 0] = heard["groove"][:, 0] - 0.5  # none, or any other
        return _HEARD_LOG_ODDS * evidence

    def losses(self, examples: Sequence[TrainingExample], pictures: ImageKeysValues) -> Tensor:
        texts, odds, noise = [], [], []
        for example, has_words, generator in examples:
            index = has_words * int(torch.randint(1, len(example["odds"]), (), generator=generator))
            texts.append(example["tokens"][index])
            odds.append(example["odds"][index])
            noise.append(trait_noise(1, generator))
        tokens = pad_sequence(texts, batch_first=True)
        padding = torch.arange(tokens.shape[1]) >= torch.tensor([[len(text)] for text in texts])
        batch = tokens, padding, torch.stack(odds), torch.cat(noise)
        with pictures.attached():
            return trait_errors(self._director, *(x.to(self.device) for x in batch))


def _other_words(rng: Random) -> str:
    """What people type beside a picture: an instrument, or a few words of a style."""
    if rng.random() < 0.5:
        return pick(rng.choice(INSTRUMENT_WORDS).names, rng)
    return min((describe_a_style(rng)[0] for _ in range(4)), key=len)


class Maa3Objective:
    """Make-An-Audio 3's flow-matching loss, on captions in the paper's form."""

    def __init__(self, model: MakeAnAudio3) -> None:
        self._model, self.mount, self.device = model, model.mount, model.device
        self.fingerprint = fingerprint(model.networks)
        self._no_words = model.text_encoder("").cpu()

    def prepare(self, audio: Audio, text: str) -> dict[str, Tensor]:
        latent, words = self._model.encode(audio).latent, self._model.text_encoder(text)
        return {"latent": latent.cpu(), "words": words.cpu()}

    def losses(self, examples: Sequence[TrainingExample], pictures: ImageKeysValues) -> Tensor:
        rows: list[Any] = []
        for example, has_words, generator in examples:
            x, sigma, velocity = noised(example["latent"], TRAINED_FRAMES, generator)
            words = example["words"] if has_words else self._no_words
            rows.append((x, torch.tensor([timestep(sigma)]), words, velocity))
        *inputs, velocities = (torch.cat(part).to(self.device) for part in zip(*rows, strict=True))
        with pictures.attached(), Frozen():
            towards_data = self._model.dit(*inputs)
        return (towards_data.float() + velocities).square().flatten(1).mean(dim=1)


OBJECTIVES: Mapping[str, Callable[[Any], Objective]] = {
    "starter": StarterObjective,
    "maa3": Maa3Objective,
}


def objective_for(
    backbone: Backbone, objectives: Mapping[str, Callable[[Any], Objective]] = OBJECTIVES
) -> Objective:
    """The training objective for the backbone's `kind`. A host adds its own to `objectives`."""
    if backbone.kind not in objectives:
        raise MSTError(f"An adapter cannot be trained on {backbone.name}; choose another backbone.")
    return objectives[backbone.kind](backbone)
