"""Guidance through the mel against exact: python benchmarks/mel_guidance.py WEIGHTS

It is the experiment of guidance.py, on the same small codec, given a mel stage: the true mel
spectrogram of what it decodes, in a large model's bands. So the vocoder is taken to be faultless.
The codec's sound ends at 4 kHz, where the chroma does too.
"""

import argparse
from pathlib import Path

import torch
from guidance import STYLES, WINDOWS, MixtureBackbone, edit_all, excerpt, report
from small_codec import CLIPS, RATE_HZ, SmallCodec, load_codec
from torch import Tensor
from torch.nn import functional

from mst_core import Audio
from mst_core.backbones.codec.estimators import exact_estimator, fast_estimator
from mst_core.backbones.codec.mel import MelScale
from mst_core.backbones.codec.regression import agreement
from mst_core.sampling.guidance import chroma_gradient

# Each model's bands below 4 kHz, under a window that lasts as long as its own.
SCALES = {
    "Make-An-Audio 3": MelScale(RATE_HZ, 512, 160, 61, 0, 3856.5),
    "ACE-Step 1": MelScale(RATE_HZ, 372, 80, 80, 40, 3945.4),
}
STEPS = 11


class MelCodec(SmallCodec):
    mel_scale: MelScale

    def magnitudes(self, latent: Tensor) -> Tensor:
        size, hop = self.mel_scale.fft_size, self.mel_scale.hop
        wave = functional.pad(self.render(latent), ((size - hop) // 2,) * 2)
        bins = torch.fft.rfft(wave.unfold(-1, size, hop) * torch.hann_window(size)).mT
        spectrum = (torch.view_as_real(bins).square().sum(dim=-1) + 1e-9).sqrt()
        return torch.from_numpy(self.mel_scale.filters()) @ spectrum


def measure_reading(backbone: MixtureBackbone, clips: list[Audio]) -> dict[str, float]:
    """How well the chroma is read, and the cosine with the exact gradient half way to other music."""
    sources, accuracies, cosines = [backbone.encode(clip) for clip in clips], [], []
    for source, other in zip(sources, sources[1:] + sources[:1], strict=True):
        fast, exact = (
            fast_estimator(backbone, source, lambda: None),
            exact_estimator(backbone, source),
        )
        read = torch.cat([piece.values for piece in fast.estimate(source.latent)], dim=1)
        accuracies.append(float(agreement(read, exact.target.values)))
        strayed = torch.lerp(source.latent, other.latent, 0.5)
        ours, true = (chroma_gradient(one, strayed)[0].flatten() for one in (fast, exact))
        cosines.append(float(torch.cosine_similarity(ours, true, dim=0)))
    return {
        "accuracy": sum(accuracies) / len(clips),
        "gradient_cosine": sum(cosines) / len(clips),
        "least_cosine": min(cosines),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument(
        "--share", type=Path, default=Path("/usr/share"), help="where the packages are"
    )
    arguments = parser.parse_args()
    clips = [excerpt(arguments.share / name, start_s, 10) for name, start_s in CLIPS.items()]
    recordings = {style: excerpt(arguments.share / name, 20, 30) for style, name in STYLES.items()}
    codec = MelCodec().requires_grad_(False)
    codec.load_state_dict(load_codec(arguments.weights).state_dict())
    backbone = MixtureBackbone(codec, recordings)
    backbone.fits_probe = False
    for window, settings in WINDOWS.items():
        unguided = edit_all(backbone, clips, melody=0, steps=STEPS, **settings)[0]
        exact = edit_all(backbone, clips, guidance="exact", steps=STEPS, **settings)[0]
        for name, codec.mel_scale in SCALES.items():
            mel = edit_all(backbone, clips, steps=STEPS, **settings)[0]
            kept = {"unguided": unguided, "exact": exact, "mel": mel}
            share = (mel - unguided) / (exact - unguided)
            report(bands=name, window=window, **kept, share_of_gain=share)
    for name, codec.mel_scale in SCALES.items():
        report(bands=name, **measure_reading(backbone, clips))


if __name__ == "__main__":
    main()
