"""A VAE with the rate, hop and latent shape of ACE-Step 1's.

Like that one, it compresses a magnitude spectrogram, so its latent carries no phase. It keeps only
the band under 5.5 kHz, in mono, and Griffin-Lim takes the place of a trained vocoder.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

OVERSAMPLING = 4  # the host's 44.1 kHz over the music's rate
_WINDOW, _HOP, _BINS = 1024, 256, 512
_STRIDE = 4  # spectrogram frames in one of the latent's
_CHANNELS, _ROWS = 8, 16
_GAIN = 1 / 32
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


class SpectrogramVAE(nn.Module):
    """`encode` and `decode` are what ComfyUI calls. Its latents have unit variance."""

    def __init__(self, width: int) -> None:
        super().__init__()
        size, wide = _CHANNELS * _ROWS, width * 5 // 4
        self.encoder = nn.Sequential(
            *(nn.Linear(_BINS, width), Block(width), nn.Unflatten(1, (-1, _STRIDE)), nn.Flatten(2)),
            *(nn.Linear(_STRIDE * width, wide), Block(wide), nn.Linear(wide, size)),
        )
        self.decoder = nn.Sequential(
            *(nn.Linear(size, wide), Block(wide), Block(wide), nn.Linear(wide, _STRIDE * width)),
            *(nn.Unflatten(2, (_STRIDE, -1)), nn.Flatten(1, 2), Block(width), Block(width)),
            nn.Linear(width, _BINS),
        )
        self.mean, self.std = nn.Buffer(torch.zeros(size)), nn.Buffer(torch.ones(()))

    def compress(self, roots: Tensor) -> Tensor:
        """A `spectrogram` -> (clips, 8, 16, frames), the mean of the posterior."""
        codes, mean, std = self.encoder(roots).float(), self.mean, self.std
        if self.training:
            mean = codes.mean(dim=(0, 1))
            std = (codes - mean).std()
            self.mean.lerp_(mean.detach(), 0.05)
            self.std.lerp_(std.detach(), 0.05)
        return ((codes - mean) / std).mT.unflatten(1, (_CHANNELS, _ROWS))

    def expand(self, latents: Tensor) -> Tensor:
        return self.decoder(latents.flatten(1, 2).mT).float()

    def encode(self, waves: Tensor) -> Tensor:
        low = _resampled(waves.mean(dim=1), waves.shape[-1] // OVERSAMPLING)
        return self.compress(spectrogram(low))

    def decode(self, latents: Tensor) -> Tensor:
        low = vocode(self.expand(latents))
        return _resampled(low, low.shape[-1] * OVERSAMPLING)[:, None].expand(-1, 2, -1)
