"""The one restyle that the nodes, the command line and Python all call."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace

import numpy as np
import torch
from torch import Tensor

from .audio.conform import conform, fade_out, mono
from .audio.limits import require_audio
from .audio.loudness import CEILING, limit, match_loudness
from .backbones.starter.backbone import load_starter
from .errors import MSTError
from .features.chroma import CHROMA_RATE_HZ, chromagram
from .features.spectrum import RATE_HZ
from .sampling.flowedit import blend, flow_edit
from .sampling.guidance import ChromaGuide
from .sampling.schedule import Schedule, even_schedule
from .types import Audio, Backbone, EditSettings, Encoded, Frames, OnStep, Recipe, Style, Velocity
from .weights import find_device

# A float file further over full scale than this is turned down: matching it would crush the result.
_HIGHEST_PEAK = 2.0


@dataclass(frozen=True)
class Restyled:
    audio: Audio
    source: str  # the words that the edit started from; empty if nothing was edited
    style: str  # the words that it moved to

    def __str__(self) -> str:
        return f'from "{self.source}" to "{self.style}"' if self.source else "unchanged"


@torch.no_grad()
def restyle(
    audio: Audio,
    style: Style | str,
    settings: EditSettings | None = None,
    *,
    source: Style | str = "",
    backbone: Backbone | None = None,
    on_step: OnStep | None = None,
) -> Restyled:
    """`audio` in `style`, with its rate, channels, length and loudness.

    `source` describes `audio`; left empty, the backbone works it out. The default backbone is the
    starter. `on_step(done, total)` reports progress, and cancels by raising.
    """
    style, source = (Style(text) if isinstance(text, str) else text for text in (style, source))
    settings = settings or EditSettings()
    style.require_something()
    require_audio(audio, "The audio")
    backbone = backbone or load_starter(device=find_device())
    recipe = _recipe(backbone.recipe, settings)
    schedule = even_schedule(recipe.steps, recipe.sigma_max, recipe.sigma_min)
    peak = float(audio.waveform.abs().max())
    if peak > _HIGHEST_PEAK:
        audio = Audio(audio.waveform * (CEILING / peak), audio.sample_rate)
    if settings.strength == 0 or peak == 0:
        unchanged = Audio(audio.waveform.clone(), audio.sample_rate)
        return Restyled(limit(unchanged, ceiling=1.0), "", str(style))

    def report(done: int) -> None:  # encoding and decoding count as a step each
        if on_step is not None:
            on_step(done, schedule.steps + 2)

    report(0)
    encoded = backbone.encode(audio)
    source = source if source.prompts else Style(encoded.description)
    report(1)
    styles = {"source": source, "target": style} | ({"none": Style()} if recipe.cfg != 1 else {})
    conditions = {name: backbone.condition(value, encoded) for name, value in styles.items()}

    def loop(velocities: Mapping[str, Velocity]) -> Tensor:
        guide = _guide(backbone, encoded, recipe, settings.melody)
        return _edit(
            encoded.latent,
            velocities,
            schedule,
            recipe,
            settings,
            guide,
            lambda done, _: report(1 + done),
        )

    result = _sound(backbone, backbone.run(encoded, conditions, loop), encoded, settings.strength)
    report(schedule.steps + 2)
    return Restyled(result, str(source), str(style))


def _at_strength(curve: tuple[float, ...], strength: float) -> float:
    return round(float(np.interp(strength, np.linspace(0, 1, len(curve)), curve)), 6)


def _recipe(recipe: Recipe, settings: EditSettings) -> Recipe:
    """The backbone's values at this strength, except for those that the user set."""
    depth = _at_strength(recipe.depth, settings.strength)
    given = {k: v for k, v in asdict(settings).items() if v is not None and hasattr(recipe, k)}
    # One end of the window may be set past the backbone's other end, which then gives way.
    own = {
        "sigma_min": min(depth * recipe.sigma_min, given.get("sigma_max", 1)),
        "sigma_max": max(recipe.sigma_max, given.get("sigma_min", 0)),
        "melody_rate": depth * recipe.melody_rate,
    }
    return replace(recipe, **(own | given))


def _guide(
    backbone: Backbone, source: Encoded, recipe: Recipe, melody: float
) -> ChromaGuide | None:
    if melody * recipe.melody_rate == 0:
        return None
    target = Frames(chromagram(mono(source.audio, RATE_HZ), source.tuning), CHROMA_RATE_HZ)
    return ChromaGuide(
        backbone.chroma, target, rate=melody * recipe.melody_rate, iterations=recipe.melody_steps
    )


def _edit(
    latent: Tensor,
    velocities: Mapping[str, Velocity],
    schedule: Schedule,
    recipe: Recipe,
    settings: EditSettings,
    guide: ChromaGuide | None,
    on_step: OnStep,
) -> Tensor:
    source, target = velocities["source"], velocities["target"]
    if "none" in velocities:
        source, target = (blend(velocities["none"], v, recipe.cfg) for v in (source, target))
    return flow_edit(
        latent,
        source,
        blend(source, target, _at_strength(recipe.steering, settings.strength)),
        schedule,
        generator=torch.Generator().manual_seed(int(settings.seed)),
        noise_draws=recipe.noise_draws,
        guide=guide,
        on_step=on_step,
    )


def _sound(backbone: Backbone, edited: Tensor, source: Encoded, strength: float) -> Audio:
    def decode(latent: Tensor) -> Audio:
        sound = fade_out(conform(backbone.decode(latent, source), source.audio))
        return match_loudness(sound, source.audio)

    result = decode(edited)
    if strength < backbone.recipe.restore_below:
        # A small edit should leave most of the recording, including what the codec cannot hold.
        lost = source.audio.waveform - decode(source.latent).waveform
        share = 1 - strength / backbone.recipe.restore_below
        result = match_loudness(
            Audio(result.waveform + share * lost, result.sample_rate), source.audio
        )
    if not result.waveform.any():
        raise MSTError(
            "The result is silent; if the audio is only drums, choose a style with drums."
        )
    return result
