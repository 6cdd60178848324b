"""Train a small waveform codec: python benchmarks/small_codec.py WEIGHTS [--share /usr/share]

It is an Oobleck in miniature: strided convolutions with Snake activations from the waveform to 64
channels at 25 frames a second and back, with nothing in it that knows about pitch. It learns from
the Debian packages named in validation.json, except for the recordings that the benchmarks use.
"""

import argparse
import json
import math
import random
from pathlib import Path

import torch
from mini.oobleck import oobleck, reconstruction_loss
from torch import Tensor, nn

from mst_core import read_audio
from mst_core.audio.conform import mono
from mst_core.backbones.codec.backbone import fingerprint
from mst_core.weights import load_weights, save_weights

RATE_HZ = 8000
STAGES = ((1, 32, 4), (32, 64, 4), (64, 128, 4), (128, 256, 5))  # channels in and out, and stride
LATENT_CHANNELS = 64
FORMAT: dict = {"kind": "small codec", "version": 1}
CLIPS: dict[str, int] = json.loads(Path(__file__).with_name("validation.json").read_text())["clips"]
TRAINING_FOLDERS = (
    "games/wesnoth/1.16/data/core/music",
    "games/supertux2/music/forest",
    "games/supertux2/music/antarctic",
    "scummvm/drascula/audio",
)


class SmallCodec(nn.Module):
    sample_rate, hop, channels = RATE_HZ, math.prod(stage[2] for stage in STAGES), 1

    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.decoder = oobleck(STAGES, LATENT_CHANNELS)

    @property
    def fingerprint(self) -> str:
        return fingerprint(self)

    def encode(self, wave: Tensor) -> Tensor:
        return self.encoder(10 * wave[:, None])

    def render(self, latent: Tensor) -> Tensor:
        return self.decoder(latent)[:, 0] / 10

    def decode(self, latent: Tensor) -> Tensor:
        return self.render(latent).detach()


def load_codec(path: Path) -> SmallCodec:
    codec = SmallCodec()
    codec.load_state_dict(load_weights(path, **FORMAT))
    return codec.requires_grad_(False)


def training_music(share: Path) -> Tensor:
    """(samples,): up to 40 s of each recording, at one level."""
    paths = [path for folder in TRAINING_FOLDERS for path in sorted((share / folder).glob("*.ogg"))]
    held_out = tuple(Path(name).stem for name in CLIPS)  # other mixes of a tune share its stem
    waves = [
        mono(read_audio(path), RATE_HZ)[10 * RATE_HZ : 50 * RATE_HZ]
        for path in paths
        if not path.stem.startswith(held_out) and 5e5 < path.stat().st_size < 4e6
    ]
    return torch.cat([0.1 * wave / wave.std() for wave in waves if len(wave) > RATE_HZ])


def train(music: Tensor, path: Path, steps: int) -> None:
    torch.manual_seed(0)
    rng, codec, samples = random.Random(0), SmallCodec(), 20 * SmallCodec.hop
    optimiser = torch.optim.AdamW(codec.parameters(), betas=(0.8, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 1e-3, total_steps=steps, pct_start=0.05, cycle_momentum=False
    )
    for step in range(1, steps + 1):
        starts = [rng.randrange(len(music) - samples) for _ in range(6)]
        wave = torch.stack([music[s : s + samples] * 2 ** rng.uniform(-1.5, 1) for s in starts])
        latent = codec.encode(wave)
        # Noise and a pull towards zero make it a variational autoencoder of fixed variance.
        result = codec.render(latent + 0.1 * torch.randn_like(latent))
        loss = reconstruction_loss(result, wave)
        (loss + 0.01 * latent.square().mean()).backward()
        nn.utils.clip_grad_norm_(codec.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        if step % 200 == 0 or step == steps:
            save_weights(codec.state_dict(), path, **FORMAT)
            print(f"step {step}: loss {loss:.3f}, latent {latent.std():.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, help="the safetensors file to write")
    parser.add_argument(
        "--share", type=Path, default=Path("/usr/share"), help="where the packages are"
    )
    parser.add_argument("--steps", type=int, default=3000)
    arguments = parser.parse_args()
    train(training_music(arguments.share), arguments.weights, arguments.steps)


if __name__ == "__main__":
    main()
