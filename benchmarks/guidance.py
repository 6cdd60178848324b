"""Fast against exact melody guidance: python benchmarks/guidance.py WEIGHTS [EXPERIMENT...]

WEIGHTS come from small_codec.py. Each validation clip is edited towards one of three recordings,
without guidance and with each form of it. Melody kept is measured on the decoded result, against
the original clip. Times are CPU seconds a clip in the sampler, over those of the unguided edit.
"""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from small_codec import CLIPS, SmallCodec, load_codec
from torch import Tensor
from torch.nn import functional

from mst_core import Audio, EditSettings, Style, compare, read_audio, restyle
from mst_core.backbones.codec.backbone import CODEC_DEFAULTS, CodecBackbone
from mst_core.backbones.codec.estimators import exact_estimator
from mst_core.backbones.codec.probe import load_probe
from mst_core.sampling.guidance import chroma_gradient
from mst_core.types import EditLoop, Encoded, SamplerDefaults

STYLES = {
    "orchestra": "games/wesnoth/1.16/data/core/music/knolls.ogg",
    "band": "scummvm/drascula/audio/track5.ogg",
    "metal": "games/fretsonfire/data/songs/muldjord/armygeddon/guitar.ogg",
}
WINDOWS: dict[str, dict] = {"full": {}, "paper": {"sigma_max": 0.96, "sigma_min": 0.62}}
PATCH_FRAMES, STRETCH_FRAMES, FLOOR = 4, 50, 0.02


class Mixture:
    """The exact flow to a mixture of Gaussians over patches of latent, one for each 2 s of music.

    A stretch's Gaussian holds its chords, so an edit towards it pulls the tune away.
    """

    def __init__(self, latent: Tensor) -> None:
        patches = latent[0].unfold(1, PATCH_FRAMES, 1).transpose(0, 1).flatten(1)
        stretches = patches.unfold(0, STRETCH_FRAMES, STRETCH_FRAMES)
        self.mean = patches.mean(dim=0)
        self.axes, sizes, _ = torch.linalg.svd(stretches - self.mean[:, None], full_matrices=False)
        self.variances = sizes.square()[:, None] / STRETCH_FRAMES

    def __call__(self, x: Tensor, sigma: float) -> Tensor:
        frames, signal = x.shape[-1], 1 - sigma
        patches = functional.pad(x[0], (0, -frames % PATCH_FRAMES)).unflatten(1, (-1, PATCH_FRAMES))
        offset = patches.transpose(0, 1).flatten(1) - signal * self.mean
        # Each covariance is `FLOOR` everywhere, and `variances` more along its own axes.
        across = signal**2 * FLOOR + sigma**2
        along, parts = across + signal**2 * self.variances, offset @ self.axes
        narrowing = 1 / across - 1 / along
        odds = 0.5 * (parts.square() * narrowing - along.log()).sum(dim=-1, keepdim=True)
        explained = (odds.softmax(dim=0) * narrowing * parts) @ self.axes.mT
        score = explained.sum(dim=0) - offset / across
        clean = (
            self.mean + (offset + sigma**2 * score) / signal if signal else self.mean + 0 * offset
        )
        clean = clean.unflatten(1, (-1, PATCH_FRAMES)).transpose(0, 1).flatten(1)[:, :frames]
        return (x - clean) / sigma


class MixtureBackbone(CodecBackbone):
    """A prompt names one of `recordings`; any other stands for the source itself."""

    # Steered to a set distance, so that guidance has as much to mend in every clip.
    recipe = SamplerDefaults(
        steps=24,
        sigma_max=1,
        sigma_min=0,
        cfg=1.0,
        **CODEC_DEFAULTS | {"blends": False, "steering": (0.0, 2 / 3 / EditSettings.strength)},
    )

    def __init__(self, codec: SmallCodec, recordings: Mapping[str, Audio]) -> None:
        super().__init__(codec)
        self.flows = {name: Mixture(self.encode(a).latent) for name, a in recordings.items()}
        self.sampler_s = 0.0

    def condition(self, style: Style, source: Encoded) -> Mixture:
        return self.flows.get(style.text) or Mixture(source.latent)

    def run(self, source: Encoded, conditions: Mapping[str, Mixture], loop: EditLoop) -> Tensor:
        start = time.process_time()
        edited = loop(conditions)
        self.sampler_s = time.process_time() - start
        return edited


def excerpt(path: Path, start_s: int, duration_s: int) -> Audio:
    song = read_audio(path)
    span = slice(start_s * song.sample_rate, (start_s + duration_s) * song.sample_rate)
    return Audio(song.waveform[:, span].clone(), song.sample_rate)


def melody_kept(clip: Audio, result: Audio) -> float:
    return compare(clip, result).scores["melody_kept"].value or 0.0


def edit_all(backbone: MixtureBackbone, clips: list[Audio], **settings: object) -> np.ndarray:
    """(melody kept, seconds in the sampler), each a mean over `clips`."""
    rows = []
    for seed, clip in enumerate(clips):
        style = list(STYLES)[seed % len(STYLES)]
        edit = EditSettings(seed=seed, **settings)  # type: ignore[arg-type]
        result = restyle(clip, style, edit, source="itself", backbone=backbone).audio
        rows.append((melody_kept(clip, result), backbone.sampler_s))
    return np.mean(rows, axis=0)


def report(**figures: object) -> None:
    rounded = {k: round(v, 3) if isinstance(v, float) else v for k, v in figures.items()}
    print(json.dumps(rounded), flush=True)


def measure_probe(backbone: MixtureBackbone, clips: list[Audio]) -> None:
    start = time.process_time()
    probe = load_probe(backbone)
    fit_s, kept = time.process_time() - start, []
    for clip in clips:
        encoded = backbone.encode(clip)
        kept.append(melody_kept(clip, backbone.decode(encoded.latent, encoded)))
    report(fit_s=fit_s, accuracy=probe.accuracy, round_trip_melody_kept=np.mean(kept))


def measure_guidance(backbone: MixtureBackbone, clips: list[Audio], window: str) -> None:
    unguided = edit_all(backbone, clips, melody=0, **WINDOWS[window])
    for melody in (EditSettings.melody, 1):
        exact, fast = (
            edit_all(backbone, clips, melody=melody, guidance=form, **WINDOWS[window]) - unguided
            for form in ("exact", "fast")
        )
        kept = {"exact": unguided[0] + exact[0], "fast": unguided[0] + fast[0]}
        times = {"exact_s": exact[1], "fast_s": fast[1]}
        shares = dict(zip(("share_of_gain", "share_of_time"), fast / exact, strict=True))
        report(window=window, melody=melody, unguided=unguided[0], **kept, **times, **shares)


def measure_memory(backbone: MixtureBackbone, clip: Audio) -> None:
    """The most that tensors take during one exact gradient, in windows and all at once."""
    for repeats in (1, 10):
        source = backbone.encode(Audio(clip.waveform.repeat(1, repeats), clip.sample_rate))
        peaks = {}
        for name, whole in (("windows_mb", False), ("whole_mb", True)):
            estimator = exact_estimator(backbone, source, whole)
            with torch.autograd.profiler.profile(profile_memory=True) as profile:
                chroma_gradient(estimator, source.latent)
            events = sorted(profile.kineto_results.events(), key=lambda event: event.start_ns())
            peaks[name] = np.cumsum([event.nbytes() for event in events]).max() / 1e6
        report(duration_s=source.audio.duration_s, **peaks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    known = [*WINDOWS, "memory"]
    parser.add_argument("experiments", nargs="*", default=known, help=", ".join(known))
    parser.add_argument(
        "--share", type=Path, default=Path("/usr/share"), help="where the packages are"
    )
    arguments = parser.parse_args()
    clips = [excerpt(arguments.share / name, start_s, 10) for name, start_s in CLIPS.items()]
    recordings = {style: excerpt(arguments.share / name, 20, 30) for style, name in STYLES.items()}
    backbone = MixtureBackbone(load_codec(arguments.weights), recordings)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["MST_CACHE"] = cache  # so that the fit is timed
        measure_probe(backbone, clips)
        for experiment in arguments.experiments:
            if experiment == "memory":
                measure_memory(backbone, clips[0])
            else:
                measure_guidance(backbone, clips, experiment)


if __name__ == "__main__":
    main()
