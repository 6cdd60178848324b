"""Make-An-Audio 3 as a `Backbone`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from ...types import AttentionSites, Audio, EditLoop, Encoded, SamplerDefaults, Style, Velocity
from ...weights import quick_dtype
from ..adapter.conditioning import style_conditioning
from ..adapter.mount import ImageKeysValues, with_picture
from ..codec.backbone import CODEC_DEFAULTS, CodecBackbone
from .attention import MODEL_NAME, mount_maa3, tap_dit
from .checkpoint import read_release
from .codec import MelCodec
from .dit import DiT, Reading, timestep
from .mel import MEL_HOP, SAMPLE_RATE_HZ
from .release import Release, download_release, find_release
from .text import TOKENS, TextEncoder

TRAINED_FRAMES = 312  # 9.984 s, the only length that the model has seen


class Prompt(NamedTuple):
    """The tokens of one or more prompts, and how much each counts: see `DiT.read`."""

    text: Tensor
    shares: Tensor | None = None
    picture: ImageKeysValues | None = None


class MakeAnAudio3(CodecBackbone):
    kind, abilities = "maa3", replace(CodecBackbone.abilities, model=MODEL_NAME)
    fits_probe = False
    recipe = SamplerDefaults(
        steps=24,
        sigma_max=1.0,
        sigma_min=0.0,
        cfg=3.0,
        window_frames=TRAINED_FRAMES,
        quick_steps=6,  # for 23 evaluations
        **CODEC_DEFAULTS,
    )
    codec: MelCodec

    def __init__(self, dit: DiT, codec: MelCodec, text_encoder: TextEncoder) -> None:
        super().__init__(codec)
        self.dit, self.text_encoder = dit, text_encoder
        self._networks = nn.ModuleList([dit, codec])
        self.name = f"{MODEL_NAME} ({codec.precision})"
        self.tapping = partial(tap_dit, dit)

    @property
    def mount(self) -> AttentionSites:
        return mount_maa3(self.dit)

    @property
    def networks(self) -> nn.ModuleList:
        """The networks, all but the text encoder. After moving them some other way, call `to` as well."""
        return self._networks

    @property
    def device(self) -> torch.device:
        return self.codec.scale_factor.device

    def to(self, device: str | torch.device) -> Self:
        """Move in place. Latents and conditions made before the move stay usable.

        Weights that were last moved in inference mode, as ComfyUI does, pass gradients again.
        """
        with torch.inference_mode(False):
            for layer in self._networks.modules():
                for name, weight in layer.named_parameters(recurse=False):
                    if weight.is_inference():
                        setattr(layer, name, nn.Parameter(weight.clone(), requires_grad=False))
                for name, buffer in layer.named_buffers(recurse=False):
                    if buffer.is_inference():
                        setattr(layer, name, buffer.clone())
            self._networks.to(device)
        return self

    def waveform(self, audio: Audio) -> Tensor:
        """A clip shorter than those of training is repeated to their length, as they were."""
        wave, samples = super().waveform(audio), TRAINED_FRAMES * self.codec.hop
        if wave.shape[-1] >= samples:
            return wave
        clip = wave[:, : max(1, round(audio.duration_s * SAMPLE_RATE_HZ))]
        return clip.repeat(1, math.ceil(samples / clip.shape[-1]))[:, :samples]

    @torch.no_grad()
    def decode(self, latent: Tensor, source: Encoded) -> Audio:
        """Pieces join as mels, so the costly vocoder plays neither their overlaps nor repeats."""
        stride = self.codec.vae.stride
        pieces = [
            self.codec.mel(latent[..., padded])[..., kept.start * stride : kept.stop * stride]
            for padded, kept in self._pieces(latent.shape[-1])
        ]
        mel = torch.cat(pieces, dim=-1)
        heard = math.ceil(source.audio.duration_s * SAMPLE_RATE_HZ / MEL_HOP)
        return Audio(self.codec.play(mel, min(heard, mel.shape[-1])), SAMPLE_RATE_HZ)

    def condition(self, style: Style, source: Encoded) -> Prompt:
        prompts, picture = style_conditioning(self, style)
        text = torch.cat([self.text_encoder(prompt) for prompt, _ in prompts], dim=1)
        if len(prompts) == 1:
            return Prompt(text, None, picture)
        shares = text.new_tensor([share / TOKENS for _, share in prompts])
        return Prompt(text, shares.repeat_interleave(TOKENS), picture)

    def run(self, source: Encoded, conditions: Mapping[str, Prompt], loop: EditLoop) -> Tensor:
        return loop({name: self._branch(*prompt) for name, prompt in conditions.items()})

    def _branch(
        self, text: Tensor, shares: Tensor | None, picture: ImageKeysValues | None
    ) -> Velocity:
        device = self.device
        reading = self.dit.read(text.to(device), None if shares is None else shares.to(device))
        return with_picture(picture, partial(self._velocity, reading), device)

    def _velocity(self, reading: Reading, x: Tensor, sigma: float) -> Tensor:
        """The model's own time is 1 - sigma, so its velocity has the other sign."""
        timesteps = torch.full((len(x),), timestep(sigma), device=self.device)
        return -self.dit(x.to(self.device), timesteps, reading).to(x.device)


def load_maa3(
    folder: str | Path | None = None,
    device: str | torch.device = "cpu",
    precision: torch.dtype | None = None,
) -> MakeAnAudio3:
    """The released model, from the authors' hub space, a `folder`, or the checkpoint's own path.

    `precision` is that of its wide layers: by default bfloat16, if that is quick on `device`.
    """
    release = _release(folder)
    written, device = () if release is None else release.stamps(), torch.device(device)
    # Its last user may have moved the cached model.
    return _cached(release, device, precision or quick_dtype(device), written).to(device)


def read_maa3(folder: str | Path | None, precision: torch.dtype) -> MakeAnAudio3:
    """The model on the CPU, in a copy that no cache holds: it is freed when its caller drops it."""
    return _read(_release(folder), precision)


def _release(folder: str | Path | None) -> Release | None:
    return None if folder is None else find_release(Path(folder).expanduser().absolute())


@lru_cache(maxsize=1)
def _cached(
    release: Release | None, device: torch.device, precision: torch.dtype, written: tuple[int, ...]
) -> MakeAnAudio3:
    return _read(release, precision)


def _read(release: Release | None, precision: torch.dtype) -> MakeAnAudio3:
    with torch.inference_mode(False):  # weights read inside it could not pass gradients
        return MakeAnAudio3(*read_release(release or download_release(), precision))
