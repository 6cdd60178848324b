"""A ComfyUI VAE as a `Codec`."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
from comfy import model_management
from torch import Tensor, nn

from ...mst_core.backbones.codec.backbone import fingerprint
from ...mst_core.backbones.codec.mel import MelScale
from .gradients import AlwaysRecording, float32_copy

# What a full-size decoder keeps for each second that a gradient passes through, and its mel half.
_WAVE_BYTES_PER_S, _MEL_BYTES_PER_S = 1.2e9, 0.25e9
# The host loads, patches and seeds its models in place, so they serve one thread at a time.
HOST_LOCK = threading.RLock()


def host_codec(vae: Any, model: Any) -> "HostCodec":
    has_mel = type(vae.first_stage_model).__name__ == "MusicDCAE"
    return (_MelCodec if has_mel else HostCodec)(vae, model)


class HostCodec:
    """A ComfyUI VAE as a codec. Its latents are in the MODEL's scale, and on its device."""

    channels = 2

    def __init__(self, vae: Any, model: Any) -> None:
        self.sample_rate: int = getattr(vae, "audio_sample_rate", 44_100)
        self.hop: int = vae.downscale_ratio
        self._vae, self._model = vae, model
        self._format = model.get_model_object("latent_format")
        self._decoder: nn.Module | None = None
        self._room_bytes = 0.0

    @cached_property
    def fingerprint(self) -> str:
        return f"{type(self._format).__name__}-{fingerprint(self._vae.first_stage_model)}"

    def encode(self, wave: Tensor) -> Tensor:
        # Oobleck samples its latent.
        with HOST_LOCK, torch.inference_mode(), _seeded(self._vae.device):
            samples = self._vae.encode(wave.T[None])
        return self.adopt(samples[..., : wave.shape[-1] // self.hop])  # some pad to even frames

    def adopt(self, samples: Tensor) -> Tensor:
        """A LATENT's samples as one of our latents."""
        return self._format.process_in(
            samples.to(self._model.load_device, torch.float32, copy=True)
        )

    def decode(self, latent: Tensor) -> Tensor:
        # Not through the VAEDecodeAudio node, which turns loud music down.
        # Stable Audio 3's decoder adds noise.
        with HOST_LOCK, torch.inference_mode(), _seeded(self._vae.device):
            wave = self._vae.decode(self._format.process_out(latent))
        return wave[0, : latent.shape[-1] * self.hop].T.to("cpu", torch.float32, copy=True)

    def render(self, latent: Tensor) -> Tensor:
        wave = self._through(_Decoder(self._vae.first_stage_model), latent, _WAVE_BYTES_PER_S)
        return wave[0, :, : latent.shape[-1] * self.hop]

    def release(self) -> None:
        """Free the copy of the decoder that gradients passed through."""
        self._decoder, self._room_bytes = None, 0.0

    def _through(self, decoder: nn.Module, latent: Tensor, bytes_per_s: float) -> Tensor:
        device, duration_s = self._vae.device, latent.shape[-1] * self.hop / self.sample_rate
        needed = bytes_per_s * duration_s if latent.requires_grad else 0.0
        with HOST_LOCK:
            if self._decoder is None or type(self._decoder) is not type(decoder):
                self.release()
                self._make_room(needed, 4 * sum(x.numel() for x in decoder.parameters()))
                self._decoder = float32_copy(decoder, device)
            elif needed > self._room_bytes:
                self._make_room(needed)
            try:
                with _seeded(device), AlwaysRecording():
                    decoded = self._decoder(self._format.process_out(latent).to(device))
            finally:
                if not latent.requires_grad:  # so no edit is running, whose end would free the copy
                    self.release()
        return decoded.to(latent.device)

    def _make_room(self, working_bytes: float, weight_bytes: int = 0) -> None:
        """The host unloads other models, and then as much of those in use as it must."""
        with torch.inference_mode():
            # A model that was let go, but is not yet unloaded, is listed as None.
            in_use = filter(None, model_management.loaded_models(only_currently_used=True))
            model_management.load_models_gpu([*in_use], working_bytes + weight_bytes)
        self._room_bytes = working_bytes


class _MelCodec(HostCodec):
    """ACE-Step 1's. Its own decode turns gradients off, so its two halves are called directly."""

    def __init__(self, vae: Any, model: Any) -> None:
        super().__init__(vae, model)
        mel = vae.first_stage_model.vocoder.mel_transform
        self.mel_scale = MelScale(
            mel.sample_rate, mel.n_fft, mel.hop_length, mel.n_mels, mel.f_min, mel.f_max
        )

    def render(self, latent: Tensor) -> Tensor:
        stage = self._vae.first_stage_model
        decoder = nn.Sequential(_LogMel(stage), stage.vocoder)
        return self._through(decoder, latent, _WAVE_BYTES_PER_S)[:, 0]

    def magnitudes(self, latent: Tensor) -> Tensor:
        stage = self._vae.first_stage_model
        mel = self._through(_LogMel(stage), latent, _MEL_BYTES_PER_S)
        return mel.clamp(max=3 * stage.max_mel_value).exp()


class _Decoder(nn.Module):
    def __init__(self, stage: Any) -> None:
        super().__init__()
        self.stage = stage

    def forward(self, samples: Tensor) -> Tensor:
        return self.stage.decode(samples)


class _LogMel(nn.Module):
    def __init__(self, stage: Any) -> None:
        super().__init__()
        self.decoder = stage.dcae.decoder
        self._scale, self._shift = stage.scale_factor, stage.shift_factor
        self._low, self._high = stage.min_mel_value, stage.max_mel_value

    def forward(self, samples: Tensor) -> Tensor:
        mel = self.decoder(samples / self._scale + self._shift)[0]
        return (mel + 1) / 2 * (self._high - self._low) + self._low


@contextmanager
def _seeded(device: torch.device) -> Iterator[None]:
    """Seed the global generators that `device` draws from, and put them back afterwards."""
    has_own = device.type in ("cuda", "xpu", "mps")
    with torch.random.fork_rng([device] * has_own, device_type=device.type if has_own else "cuda"):
        torch.default_generator.manual_seed(0)
        if has_own:
            getattr(torch, device.type).manual_seed(0)
        yield
