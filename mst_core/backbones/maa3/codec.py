"""The mel front end, the VAE and the vocoder as one `Codec`."""

from functools import cached_property

import torch
from torch import Tensor, nn

from ..codec.backbone import fingerprint, spans
from .mapping import passing
from .mel import MEL_HOP, MEL_SCALE, SAMPLE_RATE_HZ, log_mel
from .precision import Convolving
from .vae import VAE
from .vocoder import Vocoder

_PLAYED_FRAMES = 2000  # mel frames (32 s) that the vocoder takes at once
_LOUDEST = 4.0  # in log10; a full-scale tone has 1


class MelCodec(nn.Module):
    """`encode` and `render` work in float32, and the rest in `precision` where that is safe."""

    sample_rate = SAMPLE_RATE_HZ
    hop = 2 * MEL_HOP
    channels = 1
    mel_scale = MEL_SCALE
    scale_factor: Tensor

    def __init__(
        self,
        vae: VAE,
        vocoder: Vocoder,
        scale_factor: float,
        precision: torch.dtype = torch.float32,
    ) -> None:
        super().__init__()
        self.vae, self.vocoder, self.precision = vae, vocoder, precision
        self.register_buffer("scale_factor", torch.tensor(scale_factor))

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self)

    @torch.no_grad()
    def encode(self, wave: Tensor) -> Tensor:
        with passing(self.vae.encoder):
            mean, _ = self.vae.encode(log_mel(wave).to(self.scale_factor.device))
        return mean * self.scale_factor

    @torch.no_grad()
    def decode(self, latent: Tensor) -> Tensor:
        mel = self.mel(latent)
        return self.play(mel, mel.shape[-1])

    def render(self, latent: Tensor) -> Tensor:
        with passing(self.vocoder):
            return self.vocoder(self._mel(latent))[0].to(latent.device)

    def magnitudes(self, latent: Tensor) -> Tensor:
        return 10 ** self.mel(latent).clamp(max=_LOUDEST).to(latent.device)

    def mel(self, latent: Tensor) -> Tensor:
        with Convolving(self.precision):
            return self._mel(latent)

    def play(self, mel: Tensor, frames: int) -> Tensor:
        """The wave of `mel`'s first `frames`, on the CPU: as if all of it were played at once."""
        reach = self.vocoder.reach_frames
        pieces = []
        with passing(self.vocoder), Convolving(self.precision):
            for padded, kept in spans(frames, _PLAYED_FRAMES, reach):
                wave = self.vocoder(mel[..., padded.start : padded.start + kept.stop + reach])
                pieces.append(wave[0, :, kept.start * MEL_HOP : kept.stop * MEL_HOP].cpu())
        return torch.cat(pieces, dim=-1)

    def _mel(self, latent: Tensor) -> Tensor:
        with passing(self.vae.decoder):
            return self.vae.decode(latent.to(self.scale_factor.device) / self.scale_factor)
