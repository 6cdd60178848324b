"""A recording that is known by its content, and decoded only if the cache lacks something."""

import math
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path

import torch
from torch import Tensor

from ..audio.conform import mono
from ..audio.limits import require_audio
from ..audio.read import read_audio
from ..cache import audio_digest, cached
from ..features.hearing.networks import weights_folder
from ..features.spectrum import RATE_HZ, mel_db
from ..files import hash_file
from ..types import Audio
from ..weights import model_digest
from .preservation import Tracks, frame_tracks
from .tune import Tune, hear_tune

Recording = Audio | Path | str


class ScoredClip:
    def __init__(self, given: Recording, name: str = "") -> None:
        """Audio that comes from the user has a `name`, under which it is refused if it is unfit."""
        if name and isinstance(given, Audio):
            require_audio(given, name)
        self._given = given
        self.digest = audio_digest(given) if isinstance(given, Audio) else hash_file(Path(given))

    @cached_property
    def audio(self) -> Audio:
        return self._given if isinstance(self._given, Audio) else read_audio(self._given)

    @cached_property
    def wave(self) -> Tensor:
        return mono(self.audio, RATE_HZ)

    @cached_property
    def mel_db(self) -> Tensor:
        return mel_db(self.wave, range_db=math.inf)

    def tracks(self) -> Tracks:
        key = ("tracks", self.digest)
        return Tracks(**cached(key, lambda: frame_tracks(self.wave, self.mel_db)._asdict()))

    def tune(self) -> Tune:
        key = ("tune", _hearing_digest(weights_folder()), self.digest)
        return cached(key, lambda: torch.from_numpy(hear_tune(self.audio))).numpy()

    def embedding(self, model_digest: str, embed: Callable[[Audio], Tensor]) -> Tensor:
        return cached(("audio", model_digest, self.digest), lambda: embed(self.audio))

    def release(self) -> None:
        """Let go of the sound, so that a set of any size fits in memory."""
        for name in ("audio", "wave", "mel_db"):
            vars(self).pop(name, None)


_hearing_digest = cache(model_digest)
