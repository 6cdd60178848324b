"""Two VAEs with the rate, hop and latent shape of ACE-Step 1's. Both keep mono under 5.5 kHz.

One compresses the waveform, as those of Stable Audio and ACE-Step 1.5 do, so its latent carries phase.
The other compresses a magnitude spectrogram, as ACE-Step 1's does, with Griffin-Lim for its vocoder.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .oobleck import oobleck, reconstruction_loss

OVERSAMPLING = 4  # the host's 44.1 kHz over the music's rate
_WINDOW, _HOP, _BINS = 1024, 256, 512
_STRIDE = 4  # spectrogram frames in one of the latent's
_CHANNELS, _ROWS = 8, 16
_GAIN, _WAVE_GAIN = 1 / 32, 10
_POSTERIOR_STD = 0.15  # fixed, beside a latent of unit variance
_ITERATIONS, _MOMENTUM = 24, 0.95


def spectrogram(waves: Tensor) -> Tensor:
    """(clips, samples) -> (clips, samples / hop, bins): the square roots of the magnitudes."""
    return (_GAIN * _stft(waves)[:, :_BINS, :-1].abs() + 1e-10).sqrt().mT


def vocode(roots: Tensor) -> Tensor:
    """The reverse of `spectrogram`. Gradients pass through the magnitudes alone."""
    magnitudes = functional.pad(roots.mT.relu().square() / _GAIN, (0, 1), mode="replicate")
    magnitudes = functional.pad(magnitudes, (0, 0, 0, 1))
    return _istft(magnitudes * _phases(magnitudes.detach()))


def _phases(magnitudes: Tensor) -> Tensor:
    """Fast Griffin-Lim (Perraudin et al., 2013), from the phases of steady tones at the peaks."""
    bins = torch.arange(_BINS + 1, device=magnitudes.device)[:, None]
    power = magnitudes.square() + 1e-12
    near = functional.avg_pool2d(torch.stack([power * bins, power], 1), (5, 1), 1, (2, 0))
    angles = (near[:, 0] / near[:, 1] * (2 * torch.pi * _HOP / _WINDOW)).cumsum(dim=-1)
    phases = last = torch.polar(torch.ones_like(angles), angles - torch.pi * bins)
    for iteration in range(_ITERATIONS):
        rebuilt = _stft(_istft(magnitudes * phases))
        phases, last = (rebuilt + _MOMENTUM * bool(iteration) * (rebuilt - last)).sgn(), rebuilt
    return phases


def _stft(waves: Tensor) -> Tensor:
    window = torch.hann_window(_WINDOW, device=waves.device)
    return torch.stft(waves, _WINDOW, _HOP, window=window, pad_mode="constant", return_complex=True)


def _istft(spectra: Tensor) -> Tensor:
    window = torch.hann_window(_WINDOW, device=spectra.device)
    return torch.istft(spectra, _WINDOW, _HOP, window=window)


def _resampled(waves: Tensor, samples: int) -> Tensor:
    return torch.fft.irfft(torch.fft.rfft(waves, norm="forward"), samples, norm="forward")


def _sampled(latents: Tensor) -> Tensor:
    """A draw from the posterior whose mean is `latents`."""
    return latents + _POSTERIOR_STD * torch.randn_like(latents)


class Block(nn.Module):
    """A residual perceptron on (clips, frames, width), which sees one frame to either side."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.taps = nn.LayerNorm(width), nn.Parameter(0.1 * torch.randn(2, width))
        self.up, self.down = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        padded = functional.pad(self.norm(x), (0, 0, 1, 1))
        mixed = padded[:, 1:-1] + self.taps[0] * padded[:, :-2] + self.taps[1] * padded[:, 2:]
        return x + self.down(functional.gelu(self.up(mixed)))


class MiniatureVAE(nn.Module):
    """`encode` and `decode` are what ComfyUI calls. The rest take waves at the music's own rate."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mean, self.std = nn.Buffer(torch.zeros(channels)), nn.Buffer(torch.ones(()))

    def compress(self, waves: Tensor) -> Tensor:
        """(clips, samples) -> (clips, 8, 16, frames), the mean of the posterior."""
        raise NotImplementedError

    def expand(self, latents: Tensor) -> Tensor:
        raise NotImplementedError

    def loss(self, waves: Tensor) -> Tensor:
        raise NotImplementedError

    def encode(self, waves: Tensor) -> Tensor:
        return self.compress(_resampled(waves.mean(dim=1), waves.shape[-1] // OVERSAMPLING))

    def decode(self, latents: Tensor) -> Tensor:
        low = self.expand(latents)
        return _resampled(low, low.shape[-1] * OVERSAMPLING)[:, None].expand(-1, 2, -1)

    def _standardised(self, codes: Tensor) -> Tensor:
        """(clips, frames, channels), to unit variance."""
        codes, mean, std = codes.float(), self.mean, self.std
        if self.training:
            mean = codes.mean(dim=(0, 1))
            std = (codes - mean).std()
            self.mean.lerp_(mean.detach(), 0.05)
            self.std.lerp_(std.detach(), 0.05)
        return (codes - mean) / std


class WaveformVAE(MiniatureVAE):
    def __init__(self, width: int) -> None:
        super().__init__(_CHANNELS * _ROWS // _STRIDE)
        widths = (1, width // 4, width * 3 // 8, width * 3 // 4, width)
        stages = list(zip(widths[:-1], widths[1:], (8, 4, 4, 2), strict=True))
        self.encoder, self.decoder = oobleck(stages, len(self.mean))

    def compress(self, waves: Tensor) -> Tensor:
        codes = self._standardised(self.encoder(_WAVE_GAIN * waves[:, None]).mT)
        return codes.reshape(len(waves), -1, _CHANNELS, _ROWS).permute(0, 2, 3, 1)

    def expand(self, latents: Tensor) -> Tensor:
        codes = latents.permute(0, 3, 1, 2).reshape(len(latents), -1, len(self.mean))
        return self.decoder(codes.mT)[:, 0].float() / _WAVE_GAIN

    def loss(self, waves: Tensor) -> Tensor:
        return reconstruction_loss(self.expand(_sampled(self.compress(waves))), waves)


class SpectrogramVAE(MiniatureVAE):
    def __init__(self, width: int) -> None:
        size, wide = _CHANNELS * _ROWS, width * 5 // 4
        super().__init__(size)
        self.encoder = nn.Sequential(
            *(nn.Linear(_BINS, width), Block(width), nn.Unflatten(1, (-1, _STRIDE)), nn.Flatten(2)),
            *(nn.Linear(_STRIDE * width, wide), Block(wide), nn.Linear(wide, size)),
        )
        self.decoder = nn.Sequential(
            *(nn.Linear(size, wide), Block(wide), Block(wide), nn.Linear(wide, _STRIDE * width)),
            *(nn.Unflatten(2, (_STRIDE, -1)), nn.Flatten(1, 2), Block(width), Block(width)),
            nn.Linear(width, _BINS),
        )

    def compress(self, waves: Tensor) -> Tensor:
        return self._latents(spectrogram(waves))

    def expand(self, latents: Tensor) -> Tensor:
        return vocode(self._spectrogram(latents))

    def loss(self, waves: Tensor) -> Tensor:
        roots = spectrogram(waves)
        error = self._spectrogram(_sampled(self._latents(roots))) - roots
        return error.abs().mean() + 4 * error.square().mean()

    def _latents(self, roots: Tensor) -> Tensor:
        return self._standardised(self.encoder(roots)).mT.unflatten(1, (_CHANNELS, _ROWS))

    def _spectrogram(self, latents: Tensor) -> Tensor:
        return self.decoder(latents.flatten(1, 2).mT).float()
