"""Making each arm's result for each pair through the host backbone, and scoring it."""

import json
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mst_core.cache import DiskCache, digest

from .classifier import StyleClassifier, mel_db
from .host import ace_step, host_backbone, plugin, start_host
from .music import RATE_HZ, STYLES, Pair, play
from .sizes import Size
from .train import load

Arm = Mapping[str, Any]  # see `arms.py`
Scores = dict[str, float]


def measure(
    folder: Path, size: Size, arms: Mapping[str, Arm], pairs: list[Pair], workers: Executor
) -> dict[str, list[Scores]]:
    """Each arm's scores, in the order of `pairs`. Those that `folder` holds are not made again."""
    path, known = folder / "scores.jsonl", {}
    for line in path.read_text().splitlines() if path.exists() else ():
        if line.endswith("]"):  # or it was cut short
            key, known[key] = json.loads(line)
    jobs = {digest(arm, pair): (arm, pair) for pair in pairs for arm in arms.values()}
    missing = {key: job for key, job in jobs.items() if key not in known}
    with path.open("a") as file:
        made = workers.map(partial(_score, folder, size), missing.values(), chunksize=3)
        for key, known[key] in zip(missing, made, strict=True):
            file.write(f"\n{json.dumps([key, known[key]])}")
            file.flush()
    return {name: [known[digest(arm, pair)] for pair in pairs] for name, arm in arms.items()}


@torch.inference_mode()
def check(folder: Path, size: Size, untrained: Iterable[str]) -> str:
    """The report of `mst check`, with random weights in the `untrained` networks."""
    return str(plugin("mst_core").check_backbone(_backbone(folder, size, tuple(untrained))))


@cache
def _backbone(folder: Path, size: Size, untrained: tuple[str, ...] = ()) -> Any:
    start_host(folder)
    torch.manual_seed(0)
    model, vae = ace_step(size), size.autoencoder()
    for name, network in (("flow", model.model.diffusion_model), ("vae", vae)):
        if name not in untrained:
            load(network, folder, name)
    return host_backbone(model, vae)


@cache
def _classifier(folder: Path) -> StyleClassifier:
    return load(StyleClassifier(), folder, "classifier")


@torch.inference_mode()  # as a node runs
def _score(folder: Path, size: Size, job: tuple[Arm, Pair]) -> Scores:
    arm, pair = job
    backbone, tunes = _backbone(folder, size), plugin("mst_core.metrics.tune")
    source, answer = (_audio(play(pair.tune, name).wave) for name in (pair.source, pair.target))
    settings, evaluations, moved = dict(arm), 0, 0.0
    match settings.pop("input", "source"):
        case "answer":
            result = answer
        case "round trip":
            result = plugin("mst_core.transfer").round_trip(source, backbone)
        case "noise":
            result = _sample(backbone, source, pair, **settings)
        case "sketch" if not settings:
            result = _sketch(folder, source, pair)
        case "source" if not settings:
            result = source
        case start:
            audio = _sketch(folder, source, pair) if start == "sketch" else source
            edit = _edit(backbone, audio, pair, **settings)
            result, evaluations, moved = edit.audio, edit.evaluations, edit.moved
    bands_db = mel_db(torch.cat([result.waveform, answer.waveform]))
    shares, wanted = _classifier(folder)(bands_db[:1])[0].softmax(0), [*STYLES].index(pair.target)
    span = (0, source.duration_s)
    kept = tunes.match_tunes(tunes.hear_tune(source), tunes.hear_tune(result), span).score(*span)
    return {
        "style": float(shares[wanted]),
        "hit": float(shares.argmax() == wanted),
        "tune": kept.value,
        "distance_db": float(bands_db.diff(dim=0).abs().mean()),
        "moved": moved,
        "evaluations": evaluations,
    }


def _audio(wave: np.ndarray | Tensor) -> Any:
    return plugin("mst_core").Audio(torch.as_tensor(wave)[None], RATE_HZ)


def _edit(backbone: Any, audio: Any, pair: Pair, words: str = "full", **settings: Any) -> Any:
    source, target = {
        "full": [play(pair.tune, name).prompt for name in (pair.source, pair.target)],
        "heard source": ("", pair.target),
        "no source": ("music", pair.target),
    }[words]
    core = plugin("mst_core")
    edit = core.EditSettings(seed=pair.tune, **settings)
    return core.restyle(audio, target, edit, source=source, backbone=backbone)


def _sample(backbone: Any, like: Any, pair: Pair, steps: int) -> Any:
    """New music in the pair's target style, with no classifier-free guidance."""
    encoded, euler = backbone.encode(like), plugin("mst_core.sampling.baselines").euler
    noise = torch.randn(encoded.latent.shape, generator=torch.Generator().manual_seed(pair.tune))
    latent = backbone.run(
        encoded,
        {"target": plugin("mst_core").Style(pair.target)},
        lambda velocities: euler(velocities["target"], noise, backbone.recipe.grid(steps)),
    )
    return plugin("mst_core.finishing").finish(backbone, latent, encoded, 1, slice(None)).audio


def _sketch(folder: Path, source: Any, pair: Pair) -> Any:
    """The starter's own restyle of `source`."""

    def arrange() -> Tensor:
        made = plugin("mst_core").restyle(source, play(pair.tune, pair.target).prompt).audio
        return made.waveform[0]

    return _audio(DiskCache(folder / "sketches").get(digest(pair), arrange))
