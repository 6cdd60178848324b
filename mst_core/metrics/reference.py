"""How far a set of results lies from a set of real music: FAD, FD, KAD, FD-CLAP and KAD-CLAP."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from ..errors import MSTError
from ..features.clap import CLAP_MODEL
from ..files import hash_file, open_input
from ..types import Score
from .clap_scores import clap_embedding
from .clips import ScoredClip
from .cnn14 import load_cnn14
from .distances import frechet_distance, kernel_distance
from .vggish import load_vggish
from .wording import DISTANCES

_NO_REFERENCE = "no reference music was given; see the option reference"
_NETWORKS = {"vggish": ("VGGish", load_vggish), "cnn14": ("PANNs CNN14 16 kHz", load_cnn14)}
_MEASURES = {
    "fad": ("vggish", frechet_distance),
    "fd": ("cnn14", frechet_distance),
    "kad": ("cnn14", kernel_distance),
    "fd_clap": ("clap", frechet_distance),
    "kad_clap": ("clap", kernel_distance),
}


@dataclass(frozen=True)
class MetricModels:
    """The models that are never downloaded unasked. A score is undefined without its own."""

    vggish: str | Path | None = None  # vggish-10086976.pth, for FAD
    cnn14: str | Path | None = None  # Cnn14_16k_mAP=0.438.pth, for FD and KAD
    clip: str | Path | None = None  # a folder, or a name on the Hugging Face hub, for IMSM


class Embedder(NamedTuple):
    model: str
    embed: Callable[[ScoredClip], Tensor]  # -> (rows, values); a clip that is too short has no rows
    tag: Callable[[Tensor], Tensor] | None = None  # those rows -> logits of AudioSet's tags


def no_weights(network: str) -> str:
    return f"no {_NETWORKS[network][0]} weights were given; see the option {network}"


def load_embedders(models: MetricModels) -> dict[str, Embedder]:
    """Load the embedding models that are available. A file that was named and does not fit is refused."""
    embedders = {"clap": Embedder(CLAP_MODEL, lambda clip: clap_embedding(clip)[None])}
    for name in _NETWORKS:
        if given := getattr(models, name):
            open_input(path := Path(given)).close()
            status = path.stat()
            embedders[name] = _embedder(name, path.absolute(), status.st_mtime_ns, status.st_size)
    return embedders


@lru_cache(maxsize=len(_NETWORKS))
def _embedder(name: str, path: Path, *_version: int) -> Embedder:
    title, load = _NETWORKS[name]
    network, digest = load(path), hash_file(path)
    model = f"{title} ({path.name}, SHA-256 {digest[:12]})"
    tag = getattr(network, "fc_audioset", None)
    return Embedder(model, lambda clip: clip.embedding(f"{name} {digest}", network), tag)


def distance_scores(
    reference: Sequence[ScoredClip],
    results: Sequence[ScoredClip],
    embedders: dict[str, Embedder],
    on_clip: Callable[[], None],
) -> dict[str, Score]:
    if not reference:
        return {name: Score(name, None, _NO_REFERENCE) for name in DISTANCES}
    heard: dict[str, list[Tensor]] = {name: [] for name in embedders}
    for clip in (*reference, *results):
        for name, embedder in embedders.items():
            heard[name].append(embedder.embed(clip))
        clip.release()
        on_clip()

    def score(name: str) -> Score:
        network, distance = _MEASURES[name]
        if network not in embedders:
            return Score(name, None, no_weights(network))
        sides = heard[network][: len(reference)], heard[network][len(reference) :]
        clips = [sum(len(rows) > 0 for rows in side) for side in sides]
        first, second = map(torch.cat, sides)
        model, note = embedders[network].model, f"{clips[1]} against {clips[0]} reference clips"
        if sum(clips) < len(heard[network]):
            note += f"; {len(heard[network]) - sum(clips)} too short to count"
        if min(len(first), len(second)) < 2:
            return Score(name, None, f"each side needs 2 or more embeddings; {note}", model)
        if distance is frechet_distance and min(len(first), len(second)) < first.shape[1]:
            note += f"; inflated, as a side has fewer than {first.shape[1]} embeddings"
        try:
            return Score(name, distance(first, second), note, model, clips[1])
        except MSTError as error:
            return Score(name, None, str(error).rstrip("."), model)

    return {name: score(name) for name in DISTANCES}
