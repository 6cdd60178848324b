"""A ComfyUI VAE as a `Codec`."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from typing import Any

import torch
from comfy import model_management
from torch import Tensor, nn

from ...mst_core.backbones.codec.backbone import fingerprint
from ...mst_core.backbones.codec.mel import MelScale
from ...mst_core.errors import MSTError

_GRADIENT_BYTES = 4 * 2**30  # for one window of exact guidance, and the decoder in float32
# The host loads, patches and seeds its models in place, so they serve one thread at a time.
HOST_LOCK = threading.RLock()


def host_codec(vae: Any, model: Any) -> "HostCodec":
    has_mel = type(vae.first_stage_model).__name__ == "MusicDCAE"
    return (_MelCodec if has_mel else HostCodec)(vae, model)


class HostCodec:
    """Its latents are in the MODEL's scale, and on its device."""

    channels = 2

    def __init__(self, vae: Any, model: Any) -> None:
        self.sample_rate: int = getattr(vae, "audio_sample_rate", 44_100)
        self.hop: int = vae.downscale_ratio
        self._vae, self._model = vae, model
        self._format = model.get_model_object("latent_format")
        self._weights: dict[str, Tensor] = {}

    @cached_property
    def fingerprint(self) -> str:
        return f"{type(self._format).__name__}-{fingerprint(self._vae.first_stage_model)}"

    def encode(self, wave: Tensor) -> Tensor:
        # Oobleck samples its latent.
        with HOST_LOCK, torch.inference_mode(), _seeded(self._vae.device):
            samples = self._vae.encode(wave.T[None])
        return self.adopt(samples)

    def adopt(self, samples: Tensor) -> Tensor:
        """A LATENT's samples as one of our latents."""
        return self._format.process_in(
            samples.to(self._model.load_device, torch.float32, copy=True)
        )

    def decode(self, latent: Tensor) -> Tensor:
        # Not through the VAEDecodeAudio node, which turns loud music down.
        with HOST_LOCK, torch.inference_mode():
            wave = self._vae.decode(self._format.process_out(latent))
        return wave[0].T.to("cpu", torch.float32, copy=True)

    def render(self, latent: Tensor) -> Tensor:
        return self._through(_Decoder(self._vae.first_stage_model), latent)[0]

    def release(self) -> None:
        """Free the copy of the decoder that gradients passed through."""
        self._weights = {}

    def _through(self, decoder: nn.Module, latent: Tensor) -> Tensor:
        with HOST_LOCK:  # `functional_call` swaps the shared decoder's weights while it runs
            return self._with_own_weights(decoder, latent)

    def _with_own_weights(self, decoder: nn.Module, latent: Tensor) -> Tensor:
        named = chain(decoder.named_parameters(), decoder.named_buffers())
        needed = {name: x for name, x in named if ".encoder." not in name and x.is_floating_point()}
        if needed.keys() != self._weights.keys():
            with torch.inference_mode():  # listing what is in use keeps the host from evicting it
                # A model that was let go, but is not yet unloaded, is listed as None.
                in_use = filter(None, model_management.loaded_models(only_currently_used=True))
                model_management.load_models_gpu(
                    [*in_use, self._vae.patcher], memory_required=_GRADIENT_BYTES
                )
            # Autograd refuses weights that a node loaded, and half precision loses small gradients.
            self._weights = {
                name: tensor.detach().to(self._vae.device, torch.float32, copy=True)
                for name, tensor in chain(decoder.named_parameters(), decoder.named_buffers())
                if name in needed
            }
        samples = self._format.process_out(latent).to(self._vae.device)
        decoded = torch.func.functional_call(decoder, self._weights, samples)
        if not samples.requires_grad:  # so no edit is running, whose end would free the copy
            self.release()
        elif not decoded.requires_grad:
            raise MSTError("No gradient passes through this VAE's decoder; set melody to 0.")
        return decoded.to(latent.device)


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
        return self._through(nn.Sequential(_LogMel(stage), stage.vocoder), latent)[:, 0]

    def magnitudes(self, latent: Tensor) -> Tensor:
        stage = self._vae.first_stage_model
        return self._through(_LogMel(stage), latent).clamp(max=3 * stage.max_mel_value).exp()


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
