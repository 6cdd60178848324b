"""Which model this is, whether its parts belong together, and its makers' settings."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from comfy.model_sampling import CONST

from ...mst_core.errors import MSTError

VARIANTS = ("auto", "base", "sft", "turbo")


@dataclass(frozen=True)
class Family:
    name: str
    steps: int
    cfg: float
    scheduler: str = "simple"
    is_ace: bool = False  # it sings lyrics, is guided by APG, and its negative is all zeros
    takes_facts: bool = False  # its tokenizer has fields for tempo, key and length
    longest_s: float = 240  # that it takes at once
    hop: int | None = None  # of its own VAE
    text_width: int | None = None  # of its own text encoder
    quick_steps: int = 10  # of our own edit, at four evaluations each, or two with no `cfg`
    is_distilled: bool = False  # it knows only the timesteps of its own `steps`


ACE_STEP = Family("ACE-Step 1", 60, 15.0, is_ace=True, longest_s=240, hop=4096, text_width=768)
ACE_STEP_15 = Family(
    "ACE-Step 1.5", 60, 7.0, is_ace=True, takes_facts=True, longest_s=600, hop=1920, text_width=1024
)
STABLE_AUDIO = Family(
    "Stable Audio Open", 50, 4.98, "exponential", longest_s=47.55, hop=2048, text_width=768
)
STABLE_AUDIO_3 = Family("Stable Audio 3", 50, 7.0, longest_s=380, hop=4096, text_width=768)
_BY_CLASS = {
    "ACEStep": ACE_STEP,
    "ACEStep15": ACE_STEP_15,
    "StableAudio1": STABLE_AUDIO,
    "StableAudio3": STABLE_AUDIO_3,
}
_SHIFT_NODES = {1000: "ModelSamplingSD3", 1: "ModelSamplingAuraFlow"}


def is_flow(model: Any) -> bool:
    return isinstance(model.get_model_object("model_sampling"), CONST)


def identify(model: Any) -> Family:
    """The family of a MODEL. Refuses one that cannot edit music."""
    kind, config = type(model.model).__name__, model.model.model_config
    if "audio_model" not in config.unet_config:
        raise MSTError(
            f"The model is {type(config).__name__}, which does not make music; "
            "load ACE-Step or Stable Audio."
        )
    family = _BY_CLASS.get(kind, Family(kind, 50, 7.0))
    if is_flow(model) == (family is STABLE_AUDIO):
        raise MSTError(
            f"{family.name} cannot edit with this kind of sampling; "
            "remove any ModelSampling node before this one."
        )
    if is_flow(model):
        wanted = config.sampling_settings.get("multiplier", 1000)
        if getattr(model.get_model_object("model_sampling"), "multiplier", wanted) != wanted:
            raise MSTError(
                f"A ModelSampling node changed {family.name}'s timestep scale; "
                f"use {_SHIFT_NODES.get(wanted, 'none')} instead."
            )
    return family


def with_variant(family: Family, model: Any, variant: str) -> Family:
    """The settings for one of `VARIANTS`. A turbo model differs from a base one only by name."""
    _, arguments, *_ = getattr(model, "cached_patcher_init", None) or (None, [""])
    name = Path(str(arguments[0])).name.lower()
    if variant == "auto":
        variant = next((known for known in reversed(VARIANTS[1:]) if known in name), variant)
    if family is STABLE_AUDIO_3 and (size := re.search(r"audio.?3.(medium|small)", name)):
        variant = (
            "turbo" if variant == "auto" else variant
        )  # only its base models say what they are
        family = replace(family, longest_s=120) if size[1] == "small" else family
    if variant == "auto" and family in (ACE_STEP_15, STABLE_AUDIO_3):
        raise MSTError(
            f"The file's name does not say whether this {family.name} is base, sft or turbo; "
            "choose one in variant."
        )
    if variant == "turbo":
        name = f"{family.name} turbo"
        return replace(family, name=name, steps=8, cfg=1.0, quick_steps=5, is_distilled=True)
    return family


def require_matching_vae(vae: Any, model: Any, family: Family) -> None:
    if vae is None or vae.first_stage_model is None:
        raise MSTError(f"No VAE arrived, as the checkpoint holds none; load {family.name}'s own.")
    kind, hop = type(vae.first_stage_model).__name__, vae.downscale_ratio
    if not isinstance(hop, int) or hop < 128:
        raise MSTError(f"The VAE ({kind}) is not one for music; load {family.name}'s own.")
    if not hasattr(vae.first_stage_model, "encode") or family.name == "MiniMaxMusic3":
        raise MSTError(
            f"The VAE ({kind}) has no encoder, so it cannot edit; use ACE-Step or Stable Audio."
        )
    wanted = model.model.latent_format.latent_channels, family.hop or hop
    if (vae.latent_channels, hop) != wanted:
        raise MSTError(f"The VAE ({kind}) does not match {family.name}; load that model's own.")
