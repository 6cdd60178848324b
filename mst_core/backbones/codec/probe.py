"""The chroma that a codec's latent would decode to, read without decoding it."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from ...audio.read import read_audio
from ...cache import DiskCache
from ...errors import MSTError
from ...files import DEMO_CLIP, cache_folder
from ...types import Frames
from .backbone import CodecBackbone, spans
from .regression import Examples, Weights, agreement, fit_probe, read_chroma
from .synthetic import synthetic_music

# Under this accuracy, a probe wins less than half of what exact guidance does, and should give way.
POOR = 0.85

_VERSION = 4  # any change to how a probe reads or is fitted needs a new one
_CLIPS, _CLIP_S = 18, 10.0
_HALO_S = 0.5

_loaded: dict[Path, "Probe"] = {}


class Probe:
    """Latent (1, ..., frames) -> chroma (12, frames), differentiably, on the latent's device.

    `accuracy` is its mean centred cosine with the true chroma, on music that it was not fitted to.
    """

    def __init__(self, stored: Weights, rate_hz: float) -> None:
        self.accuracy, self._share = float(stored["accuracy"]), float(stored["share"])
        self._stored, self._rate_hz = stored, rate_hz
        self._placed: dict[torch.device, Weights] = {}

    def __call__(self, latent: Tensor) -> Frames:
        device = latent.device
        if device not in self._placed:
            with torch.inference_mode(False):  # or autograd would refuse the copies
                self._placed[device] = {k: v.to(device, copy=True) for k, v in self._stored.items()}
        chroma = read_chroma(self._placed[device], latent.float(), self._rate_hz, self._share)
        return Frames(chroma, self._rate_hz)


def load_probe(backbone: CodecBackbone, on_step: Callable[[], None] = lambda: None) -> Probe:
    """The probe of `backbone`'s codec, fitted on first use. `on_step` cancels by raising."""
    cache = DiskCache(cache_folder(backbone.cache_folder))
    key = f"probe-{_VERSION}-{backbone.codec.fingerprint}"
    if (path := cache.path(key)) not in _loaded:
        stored = cache.get(key, lambda: _fit(backbone, on_step))
        _loaded[path] = Probe(stored, backbone.frame_rate_hz)
    return _loaded[path]


@torch.no_grad()
def _fit(backbone: CodecBackbone, on_step: Callable[[], None]) -> Weights:
    codec, rate_hz = backbone.codec, backbone.frame_rate_hz
    frames, halo = (round(s * rate_hz) for s in (_CLIP_S, _HALO_S))

    def encode(wave: Tensor) -> Tensor:
        on_step()
        return _finite(codec.encode(wave))

    def decode(latent: Tensor) -> Tensor:
        pieces = []
        for padded, kept in spans(latent.shape[-1], frames, halo):
            on_step()
            wave = _finite(codec.decode(latent[..., padded].to(held_latent.device)))
            pieces.append(wave[:, kept.start * codec.hop : kept.stop * codec.hop].mean(dim=0))
        return torch.cat(pieces)

    held_wave = backbone.waveform(read_audio(DEMO_CLIP))
    held_latent, parts = encode(held_wave), []
    for seed in range(_CLIPS):
        wave = synthetic_music(seed, frames * codec.hop, codec.sample_rate, codec.channels)
        parts.append((encode(wave).cpu(), wave.mean(dim=0), backbone.wave_chroma(wave).values))
    examples = Examples(*(torch.cat(column, dim=-1) for column in zip(*parts, strict=True)))
    weights, share = fit_probe(examples, rate_hz, decode, on_step)
    read = read_chroma(weights, held_latent.cpu(), rate_hz, share)
    accuracy = agreement(read, backbone.wave_chroma(held_wave).values).nan_to_num(0.0)
    return weights | {"share": torch.tensor(share), "accuracy": accuracy}


def _finite(values: Tensor) -> Tensor:
    """Raises, rather than let a passing fault be cached as a poor probe."""
    if not values.isfinite().all():
        raise MSTError(
            "The VAE gave values that are not numbers; "
            "check its file, or run it in float32 (--fp32-vae)."
        )
    return values
