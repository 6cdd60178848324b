"""Estimators of a latent's chroma, for guidance: a probe, the codec's mel, or all its decoder.

A backbone keeps its estimators. So these hold only its codec, or it could not be freed when dropped.
"""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from ...audio.conform import fit_length
from ...sampling.guidance import chroma_gradient
from ...types import ChromaEstimator, Encoded, Frames
from .backbone import CodecBackbone, decoded_chroma, spans
from .mel import MelReader, MelStage
from .probe import POOR, load_probe

# For each second that a gradient passes through, a full-size decoder keeps 1 to 1.7 GB, and its
# half that makes the mel 0.25 GB at most.
_DECODER_WINDOW_S, _MEL_WINDOW_S, _WINDOW_S, _HALO_S = 2.0, 10.0, 60.0, 0.3
EXACT_SPAN_S = _DECODER_WINDOW_S + 2 * _HALO_S  # the most that exact guidance decodes at once


def exact_estimator(
    backbone: CodecBackbone, source: Encoded, whole: bool = False
) -> ChromaEstimator:
    """Through the real decoder: in short windows, or with `whole` all at once."""
    target, hear = _true_chroma(backbone, source), partial(decoded_chroma, backbone.codec)
    if whole:
        return ChromaEstimator(lambda latent: [hear(latent)], target)
    return ChromaEstimator(
        partial(_in_windows, backbone.frame_rate_hz, hear, _DECODER_WINDOW_S), target
    )


def fast_estimator(
    backbone: CodecBackbone, source: Encoded, on_step: Callable[[], None]
) -> ChromaEstimator:
    """The quickest sound form: a probe, fitted on first use, or else the mel, or else exact."""
    if backbone.fits_probe and (probe := load_probe(backbone, on_step)).accuracy >= POOR:
        # Aiming at the probe's own reading of the source would keep less of the tune.
        target = _true_chroma(backbone, source)
        return ChromaEstimator(
            partial(_in_windows, backbone.frame_rate_hz, probe, _WINDOW_S), target
        )
    if isinstance(backbone.codec, MelStage):
        return _mel_estimator(backbone.codec, source.latent, _true_chroma(backbone, source))
    note = (
        f"The fast melody probe is poor on this VAE (accuracy {load_probe(backbone).accuracy:.2f}, "
        f"under {POOR}), so the slower exact guidance was used."
    )
    return exact_estimator(backbone, source)._replace(note=note)


def fast_form(backbone: CodecBackbone, on_step: Callable[[], None]) -> str:
    """What `fast_estimator` estimates chroma with, in a few words."""
    if not backbone.fits_probe:
        return "the mel is used"
    accuracy = load_probe(backbone, on_step).accuracy
    instead = "the mel" if isinstance(backbone.codec, MelStage) else "exact"
    return f"probe accuracy {accuracy:.2f}" + f", so {instead} is used" * (accuracy < POOR)


def passes_gradients(backbone: CodecBackbone, source: Encoded) -> bool:
    """Whether exact guidance gets a gradient through the decoder, tried on the first second."""
    latent = source.latent[..., : round(backbone.frame_rate_hz)]
    heard = backbone.wave_chroma(backbone.waveform(source.audio))
    return bool(
        chroma_gradient(ChromaEstimator(lambda z: [backbone.chroma(z)], heard), latent)[0].any()
    )


def _mel_estimator(codec: MelStage, source: Tensor, true: Frames) -> ChromaEstimator:
    """It aims half way between the source's `true` chroma and its own reading of the `source`.

    The first alone would push a latent that has not changed, and the second keeps less of the tune.
    """
    scale, rate_hz = codec.mel_scale, true.rate_hz
    read = MelReader(scale, round(scale.sample_rate / scale.hop / rate_hz), source.device)

    def hear(latent: Tensor) -> Frames:
        return Frames(read(codec.magnitudes(latent)), rate_hz)

    in_windows = partial(_in_windows, rate_hz, hear, _MEL_WINDOW_S)
    with torch.no_grad():
        own = torch.cat([piece.values for piece in in_windows(source)], dim=1)
    played = fit_length(true.values, own.shape[-1])  # a user's own latent may be a frame short
    as_loud = own * (played.std(dim=0) / (own.std(dim=0) + 1e-12))
    return ChromaEstimator(in_windows, Frames((played + as_loud) / 2, rate_hz))


def _true_chroma(backbone: CodecBackbone, source: Encoded) -> Frames:
    def hear(frames: Tensor) -> Frames:
        return backbone.wave_chroma(frames.mT.flatten(1))

    framed = backbone.waveform(source.audio).unflatten(1, (-1, backbone.codec.hop)).mT
    rate_hz = backbone.frame_rate_hz
    pieces = [piece.values for piece in _in_windows(rate_hz, hear, _WINDOW_S, framed)]
    return Frames(torch.cat(pieces, dim=1).to(source.latent.device), rate_hz)


def _in_windows(
    rate_hz: float, hear: Callable[[Tensor], Frames], window_s: float, frames: Tensor
) -> Iterator[Frames]:
    size, halo = (round(s * rate_hz) for s in (window_s, _HALO_S))
    for padded, kept in spans(frames.shape[-1], size, halo):
        chroma = hear(frames[..., padded])
        yield Frames(chroma.values[:, kept], chroma.rate_hz)
