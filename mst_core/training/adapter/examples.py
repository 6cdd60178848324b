"""A dataset as a backbone and the picture encoders take it, worked out once and kept on disk."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from ...audio.read import read_audio
from ...cache import DiskCache, digest
from ...data.dataset import Triplet
from ...distributed import DistributedContext
from ...errors import MSTError, bare_name
from ...features.picture import open_picture
from ...features.vision import Encoder
from ...files import hash_file
from ...types import OnStep
from .objective import Objective

_VERSION = 1
_IN_MEMORY_BYTES = 2**30


class EncodedDataset:
    """Files are named by what went into them, so an edited clip or caption is worked out again."""

    def __init__(
        self,
        triplets: Sequence[Triplet],
        objective: Objective,
        encoders: Mapping[str, Encoder],
        folder: Path,
    ) -> None:
        self._cache, self._encoders = DiskCache(folder), encoders
        self._kept: dict[str, Any] = {}
        self._kept_bytes = 0
        self._makers: dict[str, Callable[[], Any]] = {}
        self._keys: dict[tuple[str, str], str] = {}
        files = {path for triplet in triplets for path in (triplet.audio, triplet.image)}
        contents = {path: hash_file(path) for path in sorted(files)}
        for name, encoder in encoders.items():  # first, as a model may fail to download
            for triplet in triplets:
                key = _digest(encoder.model, contents[triplet.image])
                self._keys[triplet.id, name] = key
                self._makers[key] = partial(_features, encoder, triplet.image)
        for triplet in triplets:
            key = _digest(objective.fingerprint, contents[triplet.audio], triplet.text)
            self._keys[triplet.id, "music"] = key
            self._makers[key] = partial(_music, objective, triplet)
        self.fingerprint = _digest(self._keys, [triplet.split for triplet in triplets])

    def prepare(self, processes: DistributedContext, on_step: OnStep) -> None:
        """Work out what is not on disk yet, each process its share."""
        missing = [
            key for key in processes.share(list(self._makers)) if not self._cache.path(key).exists()
        ]
        hidden = True if processes.rank or not missing else None
        for done, key in enumerate(tqdm(missing, "latents and features", disable=hidden)):
            on_step(done, len(missing))
            self._cache.save(key, self._make(key))
        processes.wait()

    def music(self, triplet: Triplet) -> Any:
        return self._load(self._keys[triplet.id, "music"])

    def features(self, triplets: Sequence[Triplet]) -> dict[str, Tensor]:
        """The pictures' features from each encoder, (triplets, width)."""
        return {
            name: torch.stack([self._load(self._keys[triplet.id, name]) for triplet in triplets])
            for name in self._encoders
        }

    @torch.inference_mode()
    def _make(self, key: str) -> Any:
        return self._makers[key]()

    def _load(self, key: str) -> Any:
        if key in self._kept:
            return self._kept[key]
        if (loaded := self._cache.load(key)) is None:  # damaged, or on another machine's disk
            self._cache.save(key, self._make(key))
            loaded = self._cache.load(key)  # as ordinary tensors, which autograd accepts
        if self._kept_bytes < _IN_MEMORY_BYTES:
            self._kept[key] = loaded
            self._kept_bytes += self._cache.path(key).stat().st_size
        return loaded


def _features(encoder: Encoder, path: Path) -> Tensor:
    return encoder.embed(open_picture(path))


def _music(objective: Objective, triplet: Triplet) -> Any:
    audio = read_audio(triplet.audio)
    try:
        return objective.prepare(audio, triplet.text)
    except MSTError as error:
        raise MSTError(f"{bare_name(triplet.audio)} cannot be trained on: {error}") from error


def _digest(*parts: object) -> str:
    return digest(_VERSION, parts)
