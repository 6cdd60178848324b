"""The audio half of a `Backbone`, for any model whose latent comes from a neural codec."""

import hashlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from ...audio.conform import fit_length, mono, resample
from ...errors import MSTError
from ...features.chroma import differentiable_chroma
from ...leadsheet import LeadSheet
from ...types import Abilities, Audio, Backbone, ChromaEstimator, EditSettings, Encoded, Frames

# Long audio passes through the codec in pieces, so that its memory does not grow with length.
_PIECE_S, _HALO_S = 30.0, 3.0
_FAINTEST_PEAK = 0.2  # a fainter recording is turned up, as codecs learn from finished music
_FAINTEST_SHARE = 0.01  # a decoder that gives less of the source's level than this has collapsed
# The parts of a `SamplerDefaults` that do not depend on the model, as latents have about unit variance.
CODEC_DEFAULTS: dict[str, Any] = {
    "noise_draws": 1,
    "melody_rate": 0.3,
    "melody_steps": 1,
    "steering": (0.0, 1 / EditSettings.strength),
    "blends": True,
    "depth": tuple(min(1.0, step / 20 / EditSettings.strength) for step in range(21)),
    "grid": lambda steps: [1 - step / steps for step in range(steps + 1)],
}


class Codec(Protocol):
    """An autoencoder of waveforms. Latents are float32 (1, ..., frames), on any one device."""

    sample_rate: int
    hop: int  # samples a latent frame
    channels: int  # 1 or 2

    @property
    def fingerprint(self) -> str:
        """Equal for equal weights: see `fingerprint`."""

    def encode(self, wave: Tensor) -> Tensor:
        """(channels, frames * hop) on the CPU -> a latent, the same every time."""

    def decode(self, latent: Tensor) -> Tensor:
        """-> float32 (channels, frames * hop) on the CPU."""

    def render(self, latent: Tensor) -> Tensor:
        """`decode`, but differentiable and left on the latent's device.

        It is called outside inference mode, and must work with weights that were loaded inside.
        """


class Span(NamedTuple):
    """Frames to work on, `padded`, and the part of the outcome to keep, `kept`."""

    padded: slice
    kept: slice


def spans(frames: int, size: int, halo: int) -> Iterator[Span]:
    """Cover `frames` with near-equal spans of at most `size`, each with a `halo` either side."""
    count = math.ceil(frames / size)
    for index in range(count):
        start, end = index * frames // count, (index + 1) * frames // count
        first = max(0, start - halo)
        yield Span(slice(first, min(frames, end + halo)), slice(start - first, end - first))


def fingerprint(*networks: nn.Module) -> str:
    """A digest of the networks' shapes and a sample of their weights, quick at any size."""
    digest = hashlib.sha256()
    for network in networks:
        for name, tensor in sorted(network.state_dict().items()):
            sample = tensor.flatten()[:: 1 + tensor.numel() // 256].float().cpu()
            digest.update(f"{name}{tuple(tensor.shape)}".encode() + sample.numpy().tobytes())
    return digest.hexdigest()[:24]


def decoded_chroma(codec: Codec, latent: Tensor) -> Frames:
    """Through the real decoder, all at once. There is one frame for each of the latent's."""
    return _wave_chroma(codec, codec.render(latent))


def _wave_chroma(codec: Codec, wave: Tensor) -> Frames:
    values = differentiable_chroma(wave, codec.sample_rate, codec.hop)
    return Frames(values, codec.sample_rate / codec.hop)


class CodecBackbone(Backbone):
    """Subclasses add `recipe`, `condition` and `run`."""

    name = "a codec's backbone"
    abilities = Abilities("This backbone", composes=True, longest_paper_s=30)
    cache_folder: Path | None = None  # for its probe; None is the user's own cache
    fits_probe = True  # not worth it for a codec whose mel is cheap to make

    def __init__(self, codec: Codec) -> None:
        self.codec = codec
        self.frame_rate_hz = codec.sample_rate / codec.hop

    def waveform(self, audio: Audio) -> Tensor:
        """`audio` as the codec takes it, at a usual level and a whole number of frames long."""
        codec = self.codec
        if codec.channels == len(audio.waveform) == 2:
            wave = resample(audio.waveform, audio.sample_rate, codec.sample_rate)
        else:
            wave = mono(audio, codec.sample_rate).expand(codec.channels, -1)
        frames = math.ceil(max(wave.shape[-1], codec.sample_rate) / codec.hop)
        peak = wave.abs().max() + 1e-20
        return fit_length(wave * (peak.clamp(_FAINTEST_PEAK, 1) / peak), frames * codec.hop)

    def encode(self, audio: Audio, sheet: LeadSheet | None = None) -> Encoded:
        wave, hop = self.waveform(audio), self.codec.hop
        pieces = [
            self.codec.encode(wave[:, padded.start * hop : padded.stop * hop])[..., kept]
            for padded, kept in self._pieces(wave.shape[-1] // hop)
        ]
        latent = torch.cat(pieces, dim=-1)
        if not (latent.isfinite().all() and latent.any()):
            raise MSTError(
                "The VAE encoded zeros, or values that are not numbers; "
                "check its file, or use float32 (--fp32-vae)."
            )
        return Encoded(audio, latent)

    def decode(self, latent: Tensor, source: Encoded) -> Audio:
        hop, pieces = self.codec.hop, []
        overhang = torch.zeros(self.codec.channels, 0)
        for padded, kept in self._pieces(latent.shape[-1]):
            wave = self.codec.decode(latent[..., padded])[:, kept.start * hop :]
            # A decoder with attention hears each piece a little differently, so they are faded.
            fade = overhang.shape[-1]
            start = torch.lerp(overhang, wave[:, :fade], torch.linspace(0, 1, fade))
            end = (kept.stop - kept.start) * hop
            pieces += [start, wave[:, fade:end]]
            overhang = wave[:, end : end + hop]
        return Audio(torch.cat(pieces, dim=-1), self.codec.sample_rate)

    def require_sound(self, decoded: Audio, source: Audio) -> None:
        """Matching the loudness would turn a collapsed decoder's hum up into a result."""
        level, wanted = (float(audio.waveform.std(dim=-1).max()) for audio in (decoded, source))
        if level < _FAINTEST_SHARE * wanted:
            raise MSTError(f"The result is silent; {self.advice.silent_result}.")

    def listener(
        self, source: Encoded, is_exact: bool, whole: bool, on_step: Callable[[], None]
    ) -> ChromaEstimator:
        from .estimators import exact_estimator, fast_estimator  # which are built on this class

        if is_exact:
            return exact_estimator(self, source, whole=whole)
        return fast_estimator(self, source, on_step)

    def check_guidance(self, source: Encoded, on_step: Callable[[], None]) -> tuple[str, str]:
        from .estimators import fast_form, passes_gradients

        if not passes_gradients(self, source):
            return "no gradient comes through the decoder", "Set melody to 0, and report this."
        return fast_form(self, on_step), ""

    def chroma(self, latent: Tensor) -> Frames:
        """The chromagram, (12, frames), that `latent` decodes to. Differentiable."""
        return decoded_chroma(self.codec, latent)

    def wave_chroma(self, wave: Tensor) -> Frames:
        """The same measure of a (channels, samples) wave at the codec's rate."""
        return _wave_chroma(self.codec, wave)

    def _pieces(self, frames: int) -> Iterator[Span]:
        return spans(frames, *(round(s * self.frame_rate_hz) for s in (_PIECE_S, _HALO_S)))
