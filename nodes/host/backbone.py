"""The host's models as a `Backbone`, with whatever of their own the user brings to the edit."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch
from comfy import model_management, samplers
from comfy.conds import CONDConstant
from torch import Tensor
from torch.nn import functional

from ...mst_core.backbones.adapter.conditioning import StyleConditioning, style_conditioning
from ...mst_core.backbones.adapter.mount import with_picture
from ...mst_core.backbones.codec.backbone import CODEC_DEFAULTS, CodecBackbone
from ...mst_core.errors import MSTError
from ...mst_core.features.facts import read_facts
from ...mst_core.features.hearing import hear
from ...mst_core.leadsheet import LeadSheet
from ...mst_core.types import (
    AttentionSites,
    Audio,
    EditLoop,
    Encoded,
    SamplerDefaults,
    Style,
    ValueHook,
)
from .. import folders
from . import conditioning
from .attention import can_tap, mount_host, tap_host
from .codec import HOST_LOCK, HostCodec, host_codec
from .conditioning import Conditioning, SongFacts
from .families import Family, identify, is_flow, require_matching_vae, with_variant

_APG_LENGTH_S = 120  # the host's usual length of song; the makers' `cfg` distorts a short clip
_CFG_PATCHES = ("sampler_cfg_function", "sampler_pre_cfg_function", "sampler_post_cfg_function")


@dataclass(frozen=True, eq=False)
class _Source(Encoded):
    song: SongFacts = field(kw_only=True)
    lead: int = 0  # samples at the start that the latent leaves out


class HostBackbone(CodecBackbone):
    kind = "host"
    codec: HostCodec

    def __init__(
        self,
        model: Any,
        clip: Any,
        vae: Any,
        variant: str = "auto",
        lyrics: str = "",
        language: str = "en",
    ) -> None:
        family = identify(model)
        require_matching_vae(vae, model, family)
        if lyrics.strip() and family.text_width and not family.is_ace:
            raise MSTError(f"{family.name} does not sing; leave lyrics empty.")
        super().__init__(host_codec(vae, model))
        self.model, self.clip, self.family = model, clip, with_variant(family, model, variant)
        self.name = f"{self.family.name} ({model.model_dtype()}, VAE {vae.vae_dtype})"
        told = ("bpm", "lead_sheet", *["time_signature"] * family.takes_facts)
        self.abilities = replace(self.abilities, model=family.name, corrections=told)
        self.cache_folder = folders.cache_folder()
        self._lyrics, self._language = lyrics.strip(), language.strip().lower()
        self._conditionings: Mapping[str, Conditioning] = {}
        self._latent: dict | None = None
        self._brought: tuple[object, HostBackbone] | None = None
        # Copies share these two, which change only under `HOST_LOCK`.
        self._encodings: dict[object, Conditioning] = {}
        self._taps: list[ValueHook] = []
        self.tapping = partial(_tapping, self._taps) if can_tap(model) else None
        self.recipe = SamplerDefaults(
            steps=self.family.steps,
            sigma_max=1.0,
            sigma_min=0.0,
            cfg=self.family.cfg,
            apg=self.family.is_ace,
            window_frames=round(self.family.longest_s * self.frame_rate_hz),
            quick_steps=self.family.quick_steps,
            apg_frames=round(_APG_LENGTH_S * self.frame_rate_hz),
            **CODEC_DEFAULTS,
        )
        self.recipe = replace(self.recipe, grid=partial(_grid, model, self.family))

    @property
    def mount(self) -> AttentionSites:
        return mount_host(self.model)

    def bringing(
        self, conditionings: Mapping[str, Conditioning], sigmas: Tensor | None, latent: dict | None
    ) -> "HostBackbone":
        """A copy that uses these. `conditionings` may name target, source and none.

        The same inputs give the same copy, so that its encoding of the audio is used again.
        """
        inputs = conditionings, sigmas, latent
        if self._brought is not None and _same(self._brought[0], inputs):
            return self._brought[1]
        own = copy.copy(self)
        own._conditionings, own._latent, own._brought = conditionings, latent, None
        if sigmas is not None:
            if len(sigmas) < 2 or not (sigmas.diff() <= 0).all() or not sigmas[0] > 0:
                raise MSTError("sigmas must fall, and hold at least one step; set denoise above 0.")
            if is_flow(self.model) and sigmas[0] > 1.001:
                raise MSTError(
                    f"sigmas start at {sigmas[0]:.3g}, but {self.family.name}'s end at 1; "
                    "make them from this model."
                )
            times = _flow_times(self.model, sigmas)
            own.recipe = replace(self.recipe, grid=lambda _: times)
        self._brought = inputs, own
        return own

    def encode(self, audio: Audio, sheet: LeadSheet | None = None) -> _Source:
        if self._lyrics and audio.duration_s > self.family.longest_s:
            raise MSTError(
                f"{self.family.name} fits lyrics to at most {self.family.longest_s:g} s, not "
                f"{audio.duration_s:.0f}; split the audio, or leave lyrics empty."
            )
        facts = read_facts(sheet or hear(audio))
        song = SongFacts(facts, audio.duration_s, self._lyrics, self._language)
        notes = self._notes(song)
        if self._latent is None:
            return _Source(audio, super().encode(audio).latent, notes=notes, song=song)
        latent, lead = self._own_latent(self._latent["samples"], audio)
        mask = self._latent.get("noise_mask")
        if mask is not None:
            picture = torch.atleast_2d(mask).float().to(latent.device)
            picture = picture.reshape(-1, 1, *picture.shape[-2:])[:1]
            mask = functional.interpolate(picture, latent.shape[-2:], mode="bilinear")[0, 0]
        return _Source(audio, latent, editable=mask, notes=notes, song=song, lead=lead)

    def decode(self, latent: Tensor, source: Any) -> Audio:
        sound = super().decode(latent, source)
        return Audio(functional.pad(sound.waveform, (source.lead, 0)), sound.sample_rate)

    def condition(self, style: Style, source: Encoded) -> Style:
        return style  # encoded in `run`, which knows whether the user's own takes its place

    def run(self, source: Any, conditions: Mapping[str, Style], loop: EditLoop) -> Tensor:
        with HOST_LOCK:
            return self._run(source, conditions, loop)

    def _run(self, source: _Source, conditions: Mapping[str, Style], loop: EditLoop) -> Tensor:
        guider = samplers.CFGGuider(self.model)
        cues = {name: style_conditioning(self, style) for name, style in conditions.items()}
        branches, device = self._branches(cues, source.song), self.model.load_device
        guider.inner_set_conds({n: conditioning.placed(c, device) for n, c in branches.items()})
        sampler = _Sampler(
            lambda blind: loop(
                {n: with_picture(cues[n].picture, v, device) for n, v in blind.items()}
            ),
            self._velocity,
            type(self.model.model).__name__ == "ACEStep15",
        )
        # This latent only sizes the conditioning, and the host's estimate of the memory needed.
        blank = torch.zeros_like(source.latent[..., : self.recipe.window_frames])
        sigmas = _sigmas(self.model, self.family, self.recipe.steps)
        try:
            guider.sample(blank, blank, sampler, sigmas, seed=0)
        finally:
            self.codec.release()
        return sampler.edited

    def _velocity(
        self, denoise: Callable[[Tensor, float], Tensor], x: Tensor, time: float
    ) -> Tensor:
        """A v-prediction model takes clean + sigma * noise, which is the flow's state rescaled."""
        model_management.throw_exception_if_processing_interrupted()
        with ExitStack() as hooks:
            for tap in self._taps:
                hooks.enter_context(tap_host(self.model, tap))
            if is_flow(self.model):
                return (x - denoise(x, time)) / time
            return (x - denoise(x / (1 - time), time / (1 - time))) / time

    def _branches(
        self, cues: Mapping[str, StyleConditioning], song: SongFacts
    ) -> dict[str, Conditioning]:
        """What the text encoder gave for the latest edit is used again."""
        branches, known = dict(self._conditionings), self._encodings.copy()
        self._encodings.clear()
        leader = branches.get("target") or branches.get("source")
        for name in sorted(cues.keys() - branches.keys(), reverse=True):  # none comes last
            if name == "none" and (self.family.is_ace or self.clip is None):
                branches[name] = conditioning.zeroed(branches["target"])
                continue
            sentences = cues[name].sentences
            if (key := (*sentences, song)) not in known:
                known[key] = conditioning.encode(self.clip, self.family, sentences, song)
            made = self._encodings[key] = known[key]
            branches[name] = conditioning.shared_with(made, leader) if leader else made
        return conditioning.fit_for_editing({n: branches[n] for n in cues}, self.family, song)

    def _own_latent(self, samples: Tensor, audio: Audio) -> tuple[Tensor, int]:
        hop, made = self.codec.hop, self.codec.encode(torch.zeros(2, 8 * self.codec.hop))
        frames, spare = divmod(round(audio.duration_s * self.codec.sample_rate), hop)
        if samples.shape[:-1] != made.shape[:-1] or samples.shape[-1] not in (frames, frames + 1):
            raise MSTError(
                f"The latent has shape {tuple(samples.shape)}, not {(*made.shape[:-1], frames)}; "
                "encode the same audio with the same VAE."
            )
        if not samples.any():
            raise MSTError("The latent is empty; connect VAEEncodeAudio, or leave it unconnected.")
        # VAEEncodeAudio crops to a whole number of frames, from both ends.
        return self.codec.adopt(samples), spare // 2 if samples.shape[-1] == frames else 0

    def _notes(self, song: SongFacts) -> tuple[str, ...]:
        tempo, key, beats = song.facts
        heard = ", ".join(
            filter(None, [key, f"{song.duration_s:.0f} s", f"{tempo:.0f} bpm" if tempo else ""])
        )
        heard += f", {beats} to the bar" if beats and self.family.takes_facts else ""
        notes = [f"{self.family.name} was told: {heard}."]
        if self._conditionings:
            notes = [f"Your own conditioning should agree with the source: {heard}."]
        elif self.family.is_ace and not song.lyrics:
            notes.append("With no lyrics it plays an instrumental; give them to keep any singing.")
        if any(self.model.model_options.get(name) for name in _CFG_PATCHES):
            notes.append(
                "The model's CFG patches, such as APG, were left out: the edit has its own."
            )
        return tuple(notes)


@contextmanager
def _tapping(taps: list[ValueHook], tap: ValueHook) -> Iterator[None]:
    taps.append(tap)
    try:
        yield
    finally:
        taps.pop()


def _same(one: Any, other: Any) -> bool:
    """Whether two nests hold the same objects, or equal tensors."""
    if one is other:
        return True
    if torch.is_tensor(one) and torch.is_tensor(other):
        return one.device == other.device and torch.equal(one, other)
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    return isinstance(one, tuple) and all(map(_same, one, other))


def _sigmas(model: Any, family: Family, steps: int) -> Tensor:
    """Fewer steps than a distilled model's own are chosen from among its own."""
    made = max(steps, family.steps) if family.is_distilled else steps
    sampling = model.get_model_object("model_sampling")
    sigmas = samplers.calculate_sigmas(sampling, family.scheduler, made)
    return sigmas[[math.ceil(step * made / steps) for step in range(steps + 1)]]


def _grid(model: Any, family: Family, steps: int) -> Sequence[float]:
    return _flow_times(model, _sigmas(model, family, steps))


def _flow_times(model: Any, sigmas: Tensor) -> Sequence[float]:
    sigmas = sigmas.double()
    return (sigmas.clamp(max=1) if is_flow(model) else sigmas / (1 + sigmas)).tolist()


class _Sampler(samplers.Sampler):
    """Runs the edit loop while the host holds the model ready. KSAMPLER would add its own noise."""

    edited: Tensor

    def __init__(self, loop: EditLoop, velocity: Callable[..., Tensor], one_row: bool) -> None:
        self._loop, self._velocity, self._one_row = loop, velocity, one_row

    def sample(self, guider: Any, sigmas: Tensor, extra_args: dict, *_: Any, **__: Any) -> Tensor:
        def denoise(entries: list[dict], x: Tensor, sigma: float) -> Tensor:
            return samplers.calc_cond_batch(
                guider.inner_model,
                [entries],
                x,
                x.new_full((1,), sigma),
                extra_args["model_options"],
            )[0]

        # ACE-Step 1.5's batch rows leak into each other. Entries that differ are never batched.
        for entries in guider.conds.values() if self._one_row else ():
            for index, entry in enumerate(entries):
                entry["model_conds"]["mst_entry"] = CONDConstant(index)
        self.edited = self._loop(
            {
                name: partial(self._velocity, partial(denoise, entries))
                for name, entries in guider.conds.items()
            }
        )
        return self.edited
