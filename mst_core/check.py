"""Trying a backbone on the demo clip, stage by stage, for a report that says what to do."""

import platform
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from .audio.conform import conform
from .audio.read import read_audio
from .errors import MSTError
from .files import DEMO_CLIP
from .metrics.pair import compare
from .transfer import restyle
from .types import Audio, Backbone, EditSettings, OnStep, Style, Velocity

_DEMO_S = 4.6
_SOURCE, _TARGET = "piano, bass and drums", "heavy metal with distorted guitars"
_STEPS = 6
_LEAST_MOVED = 0.25  # of a full change; the benchmark's trained miniature moves 0.9
_LEAST_KEPT = 0.7  # of the tune through the codec; a steady hum can score 0.45


class Stage(NamedTuple):
    name: str
    found: str
    advice: str  # empty if it passed
    seconds: float


@dataclass(frozen=True)
class CheckReport:
    """The outcome of `mst check`. Its text tells nothing of the user but versions and devices."""

    setting: tuple[str, ...]
    stages: tuple[Stage, ...]

    @property
    def failed(self) -> list[str]:
        return [stage.name for stage in self.stages if stage.advice]

    def __str__(self) -> str:
        lines = list(self.setting)
        for name, found, advice, seconds in self.stages:
            lines.append(f"{'FAIL' if advice else 'ok  '} {name} ({seconds:.1f} s): {found}")
            lines += [f"     {advice}"] * bool(advice)
        verdict = f"The first stage to fail is {self.failed[0]}." if self.failed else "All passed."
        return "\n".join([*lines, verdict]).replace(str(Path.home()), "~")


@torch.no_grad()
def check_backbone(
    backbone: Backbone,
    on_step: OnStep | None = None,
    cancels: tuple[type[BaseException], ...] = (),
) -> CheckReport:
    """Round trip, velocity, a short edit and guidance. Any error but `cancels` fails its stage."""
    stages: list[Stage] = []

    def report() -> None:
        if on_step is not None:
            on_step(len(stages), len(trials))

    trial = _Trial(backbone, report)
    trials = {
        "round trip": trial.round_trip,
        "velocity": trial.velocity,
        "edit": trial.edit,
        "guidance": trial.guidance,
    }
    for name, run in trials.items():
        report()
        start = time.monotonic()
        try:
            found, advice = run()
        except cancels:
            raise
        except Exception as error:
            found, advice = _explain(error)
            stages.append(Stage(name, found, advice, time.monotonic() - start))
            break  # each stage needs the one before
        stages.append(Stage(name, found, advice, time.monotonic() - start))
    return CheckReport(_setting(backbone, trial.device), tuple(stages))


class _Trial:
    """Each stage returns what it found, and advice if that is a failure."""

    def __init__(self, backbone: Backbone, report: Callable[[], None]) -> None:
        demo = read_audio(DEMO_CLIP)
        self._clip = Audio(demo.waveform[:, : int(_DEMO_S * demo.sample_rate)], demo.sample_rate)
        self._backbone, self._report = backbone, report
        self.device = "unknown"

    def round_trip(self) -> tuple[str, str]:
        self._source = source = self._backbone.encode(self._clip)
        self.device = str(source.latent.device)
        sound = conform(self._backbone.decode(source.latent, source), self._clip)
        if not sound.waveform.isfinite().all() or not sound.waveform.any():
            advice = self._backbone.advice.broken_decoder
            return "the decoder gives silence, or samples that are not numbers", advice
        kept = self._kept(sound)
        advice = self._backbone.advice.lossy_codec
        found = f"melody kept {kept:.2f}, latent {tuple(source.latent.shape)}"
        return found, advice * (kept < _LEAST_KEPT)

    def velocity(self) -> tuple[str, str]:
        source, backbone = self._source, self._backbone
        x = source.latent
        noise = torch.randn(x.shape, generator=torch.Generator().manual_seed(0)).to(x.device)
        styles = {"source": Style(_SOURCE), "target": Style(_TARGET)}
        half, most = torch.lerp(x, noise, 0.5), torch.lerp(x, noise, 0.9)

        def loop(velocities: Mapping[str, Velocity]) -> Tensor:
            asked = [("source", half, 0.5), ("source", most, 0.9), ("target", most, 0.9)]
            return torch.cat([velocities[name](at, sigma) for name, at, sigma in asked])

        conditions = {name: backbone.condition(style, source) for name, style in styles.items()}
        velocities = backbone.run(source, conditions, loop)
        if not velocities.isfinite().all():
            return "the model gives values that are not numbers", backbone.advice.overflow
        at_half, at_source, at_target = velocities.split(1)
        left = float((half - 0.5 * at_half - x).norm() / (half - x).norm())
        gap = float(source.distance(0.9 * (at_target - at_source)))
        found = f"{left:.0%} of added noise is left, and two prompts lie {gap:.3f} apart"
        if left > 0.9:
            return found, backbone.advice.no_denoising
        return found, "The model ignores its prompt; check the text encoder." * (gap < 1e-3)

    def edit(self) -> tuple[str, str]:
        self._settings = EditSettings(melody=0, steps=_STEPS)
        audio, moved = self._restyle(self._settings)
        self._unguided = self._kept(audio)
        found = f"moved {moved:.2f} of a full change of style, melody kept {self._unguided:.2f}"
        if moved < _LEAST_MOVED or compare(self._clip, audio).near_copy:
            return found, "The edit is nearly a copy; check the text encoder, or raise cfg."
        return found, ""

    def guidance(self) -> tuple[str, str]:
        own, advice = self._backbone.check_guidance(self._source, self._report)
        if advice:
            return own, advice
        found = [own] if own else []
        kept = self._kept(self._restyle(replace(self._settings, melody=1))[0])
        found.append(f"melody kept {self._unguided:.2f} without and {kept:.2f} with")
        advice = "Guidance does not help; set guidance to exact, or melody to 0."
        return ", ".join(found), advice * (kept <= self._unguided < 0.95)

    def _restyle(self, settings: EditSettings) -> tuple[Audio, float]:
        result = restyle(
            self._clip,
            _TARGET,
            settings,
            source=_SOURCE,
            backbone=self._backbone,
            on_step=lambda *_: self._report(),
        )
        return result.audio, result.moved

    def _kept(self, audio: Audio) -> float:
        return compare(self._clip, audio).scores["melody_kept"].value or 0.0


def _explain(error: Exception) -> tuple[str, str]:
    if isinstance(error, MSTError):
        return "it stopped", str(error)
    found = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    if "out of memory" in found.lower():
        return found, "Close other programs, or use a smaller model (in ComfyUI, try --lowvram)."
    return found, "Check that the model's files belong together; if they do, report this."


def _setting(backbone: Backbone, device: str) -> tuple[str, ...]:
    recipe = backbone.recipe
    hardware = f"{device}, {torch.cuda.get_device_name(device)}" if "cuda" in device else device
    libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers", "av"))
    return (
        f"Backbone: {backbone.name} on {hardware}",
        f"Defaults: {recipe.quick_steps or recipe.steps} steps, "
        f"window {recipe.sigma_max:.2f} to {recipe.sigma_min:.2f}; "
        f"its makers': {recipe.steps} steps, cfg {recipe.cfg:g}{' (APG)' * recipe.apg}",
        f"System: {platform.system()} {platform.machine()}, "
        f"Python {platform.python_version()}, {libraries}",
    )
