"""How the cost of mst evaluate grows: python benchmarks/evaluation.py [--pairs 100 1000]

The backbone is trivial, and stand-ins take the place of CLAP and ViT. What is left is the sampler,
the signal scores, the distances, the bookkeeping, the intervals and the report. Each size runs the
encoders experiment, which here is one restyle a pair, on a dataset of as many half-second clips.
Times are CPU-seconds of this process.
"""

import argparse
import os
import resource
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from mst_core import Audio, EditSettings, MSTError, PictureReading, write_audio
from mst_core.data.dataset import Triplet, write_dataset
from mst_core.evaluate import context, restyles
from mst_core.evaluate.run import evaluate
from mst_core.evaluate.settings import EvaluateSettings
from mst_core.features.genres import GENRES
from mst_core.metrics import clap_scores
from mst_core.types import Backbone, Encoded, SamplerDefaults

RATE_HZ = 22_050


class Trivial(Backbone):
    """Its latent is the waveform, and a style is a level."""

    recipe = SamplerDefaults(2, 0.9, 0.0, 1.0, 1, 0.0, 1, steering=(0.0, 0.1), depth=(1.0, 1.0))

    def encode(self, audio, sheet=None):
        return Encoded(audio, audio.waveform[None], description="tones")

    def decode(self, latent, source):
        return Audio(latent[0], source.audio.sample_rate)

    def condition(self, style, source):
        return source.latent * (1 + len(str(style)) / 100)

    def run(self, source, conditions, loop):
        def velocity(clean):
            return lambda x, sigma: (x - clean) / sigma

        return loop({name: velocity(clean) for name, clean in conditions.items()})


def embedding(content: bytes) -> torch.Tensor:
    generator = torch.Generator().manual_seed(zlib.crc32(content))
    return torch.nn.functional.normalize(torch.randn(512, generator=generator), dim=0)


def read_picture(picture: object, encoder: str) -> PictureReading:
    if encoder != "clip+vit":
        raise MSTError("Only the default encoder has a stand-in.")
    return PictureReading(0.5, 0.5, "calm")


def stand_in() -> None:
    clap_scores.embed_audio = lambda audio: embedding(audio.waveform.numpy().tobytes())
    clap_scores.embed_texts = lambda texts: torch.stack(
        [embedding(text.encode()) for text in texts]
    )
    clap_scores.model_digest = lambda model: "stand-in"
    context.preload_clap, restyles.read_picture = lambda: None, read_picture


def write_clips(folder: Path, count: int) -> None:
    rng, triplets, time_s = np.random.default_rng(count), [], np.arange(RATE_HZ // 4) / RATE_HZ
    for item in range(count):
        pitches_hz = 440 * 2 ** (rng.uniform(-18, 12, (2, 1)) / 12)
        wave = 0.3 * np.sin(2 * np.pi * pitches_hz * time_s) * np.exp(-8 * time_s)
        audio, image, genre = folder / f"{item}.flac", folder / f"{item}.png", GENRES[item % 2]
        write_audio(Audio(torch.tensor(wave.reshape(1, -1), dtype=torch.float32), RATE_HZ), audio)
        Image.fromarray(rng.integers(0, 256, (8, 8, 3), dtype=np.uint8)).save(image)
        triplets.append(Triplet(str(item), audio, image, f"{genre} {item}", genre, "test"))
    write_dataset(folder, triplets)


def measure(count: int) -> str:
    settings, times = EvaluateSettings(["encoders"], EditSettings(melody=0)), []
    with tempfile.TemporaryDirectory() as name:
        folder, os.environ["MST_CACHE"] = Path(name), str(Path(name, "cache"))
        write_clips(folder / "clips", count)
        for _ in range(2):
            start = time.process_time()
            done = evaluate(
                folder / "clips", folder / "out", settings, backbone=(Trivial(), "trivial")
            )
            times.append(time.process_time() - start)
        report_kb = (folder / "out" / "report.html").stat().st_size / 1e3
    if failures := done.results["failures"]:
        raise SystemExit(failures[0])
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return (
        f"{count} pairs: {times[0]:.1f} s, and {times[1]:.2f} s again; peak {peak_gb:.2f} GB; "
        f"report {report_kb:.0f} kB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, nargs="+", default=[100, 1000])
    stand_in()
    measure(4)  # imports and first calls would otherwise count against the smaller size
    for size in parser.parse_args().pairs:
        print(measure(size), flush=True)
