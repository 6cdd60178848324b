"""The words that the whole package shares. `sigma` runs from 1 (noise) to 0 (clean)."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from .corrections import Corrections
from .errors import MSTError
from .leadsheet import LeadSheet, Track
from .settings import Option, Settings, setting

if TYPE_CHECKING:
    from pathlib import Path

    import torch
    from torch import Tensor
    from torch.utils.hooks import RemovableHandle

Velocity = Callable[["Tensor", float], "Tensor"]  # (x, sigma) -> dx/dsigma, shaped like x
OnStep = Callable[[int, int], None]  # (steps done, steps in all); may raise to cancel
EditLoop = Callable[[Mapping[str, Velocity]], "Tensor"]
# (a layer's name, its self-attention values) -> the values to use in their place
ValueHook = Callable[[str, "Tensor"], "Tensor"]
ValueHooks = Callable[[ValueHook], AbstractContextManager[None]]

MAX_SEED = 2**64 - 1
PICTURE_ENCODERS = ("clip+vit", "clip", "vit")
DEFAULT_ENCODER = PICTURE_ENCODERS[0]
METHODS = ("flowedit", "sdedit", "inversion", "rf-inversion", "rf-edit")
IMAGE_WEIGHT = Option(float, "0 follows only the words, and 1 only the picture", 0.5, (0, 1))


@dataclass(frozen=True, eq=False)
class Audio:
    """A recording. `waveform` is float32 (channels, samples) on the CPU, full scale at 1."""

    waveform: Tensor
    sample_rate: int

    @property
    def duration_s(self) -> float:
        return self.waveform.shape[-1] / self.sample_rate


# The parts of a mix by name, each shaped like its waveform. A function that takes them beside the
# mix does to them, in place, what it does to the mix, so that they go on adding up to it.
StemWaves = dict[str, "Tensor"]


class Played(NamedTuple):
    """A decoded latent, with its parts if the backbone plays notes."""

    audio: Audio
    stems: StemWaves  # empty unless they were asked for
    tracks: tuple[Track, ...] = ()
    notes: tuple[str, ...] = ()  # for the user


@dataclass(frozen=True, eq=False)
class Frames:
    """Something measured over time: `values` is (..., frames), and frame 0 is at time 0."""

    values: Tensor
    rate_hz: float


@dataclass(frozen=True)
class PictureReading:
    """A picture as music: `valence` (gloomy to joyful), `energy` (still to wild), and words."""

    valence: float
    energy: float
    prompt: str
    subject: str = field(default="", kw_only=True)  # what it seems to show, such as "a storm"
    # The picture itself, for a cross-adapter: a `features.vision.ImageFeatures`, from `read_picture`.
    look: Any = field(default=None, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Style:
    """How music should sound. Given both, `image_weight` 0 is all words and 1 all picture.

    `band` and `mix` set the starter's parts exactly, whatever the words and the picture say.
    """

    text: str = ""
    picture: PictureReading | None = None
    image_weight: float = IMAGE_WEIGHT.default
    band: str = field(default="", kw_only=True)  # such as "melody=cello, bass=none"
    mix: str = field(default="", kw_only=True)  # in decibels, such as "melody=+3, drums=-6"

    def __post_init__(self) -> None:
        IMAGE_WEIGHT.require("image_weight", self.image_weight)

    @property
    def prompts(self) -> list[tuple[str, float]]:
        """Each prompt that counts, with weights that sum to 1. Empty for no style at all."""
        text, seen = self.text.strip(), self.picture.prompt.strip() if self.picture else ""
        if not (text and seen):
            return [(alone, 1.0)] if (alone := text or seen or self.band.strip()) else []
        both = [(text, 1 - self.image_weight), (seen, self.image_weight)]
        return [(prompt, weight) for prompt, weight in both if weight > 0]

    @property
    def sentences(self) -> list[tuple[str, float]]:
        """`prompts` as a text encoder should read them.

        An even balance is one sentence, so that words and picture each say what the other leaves
        open. Either side of it, the heavier prompt takes over.
        """
        if len(self.prompts) < 2:
            return self.prompts
        (words, _), (seen, weight) = self.prompts
        lean = abs(2 * weight - 1)
        both = [(f"{words}, {seen}", 1 - lean), (seen if weight > 0.5 else words, lean)]
        return [(sentence, share) for sentence, share in both if share]

    def with_band(self, band: str, mix: str) -> Style:
        """A copy with this `band` and this `mix` in place of its own. An empty one changes nothing."""
        return replace(self, band=band.strip() or self.band, mix=mix.strip() or self.mix)

    def require_something(self) -> None:
        if not self.prompts:
            raise MSTError("No style was given; describe one in words, or give a picture.")

    def __str__(self) -> str:
        return ", ".join(prompt for prompt, _ in self.prompts)


@dataclass(frozen=True)
class EditSettings(Settings):
    """The controls of an edit. A value left at None is the backbone's own (its `SamplerDefaults`)."""

    strength: float = setting(0.85, "how much the style changes; 0 returns the input", (0, 1))
    melody: float = setting(
        0.6,
        "how much of the song's own bass and inner voices stays; on a large model, how firmly the tune is held",
        (0, 1),
    )
    seed: int = setting(0, "another seed gives another take", (0, MAX_SEED))
    steps: int | None = setting(None, "sampler steps, in the editing window and after it", (2, 200))
    sigma_max: float | None = setting(None, "the noise level where editing starts", (0.01, 1))
    sigma_min: float | None = setting(None, "the noise level where plain denoising starts", (0, 1))
    cfg: float | None = setting(None, "the scale of classifier-free guidance; 1 is none", (0, 30))
    noise_draws: int | None = setting(None, "noise draws averaged at each editing step", (1, 16))
    melody_rate: float | None = setting(
        None, "the largest correction towards the song's notes in one step, at melody 1", (0, 10)
    )
    melody_steps: int | None = setting(
        None, "how many corrections towards the song's notes each sampler step has", (1, 50)
    )
    guidance: str = setting(
        "fast", "whether the result's notes are estimated, or decoded", choices=("fast", "exact")
    )
    preset: str = setting(
        "default", "our settings, the paper's, or ACE-Step's", choices=("default", "paper", "remix")
    )
    start: float = setting(0.0, "where the restyled region begins, in seconds", (0, 3601))
    end: float | None = setting(None, "where the region ends, if before the audio does", (0, 3601))
    fade: float = setting(0.5, "seconds of crossfade either side of the region", (0, 60))
    loop: bool = setting(False, "make the end lead back into the start without a seam")
    method: str = setting("flowedit", "our editing method, or an older one", choices=METHODS)
    gamma: float = setting(0.5, "how hard RF-Inversion pulls towards noise as it inverts", (0, 1))
    eta: float = setting(0.9, "how hard RF-Inversion pulls to the source as it denoises", (0, 1))
    held_share: float = setting(
        0.25, "the share of RF-Inversion's or RF-Edit's denoising that holds to the source", (0, 1)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.sigma_min or 0) > (self.sigma_max or 1):
            raise MSTError(
                f"sigma_min ({self.sigma_min}) is above sigma_max ({self.sigma_max}); "
                "lower it, or raise sigma_max."
            )
        if self.method != "flowedit" and self.preset != "default":
            raise MSTError(
                f"The preset {self.preset} is of flowedit, not of {self.method}; "
                "change the preset or the method."
            )
        if self.end is not None and self.end <= self.start:
            raise MSTError(
                f"end ({self.end:g} s) must come after start ({self.start:g} s); move one of them."
            )

    @property
    def has_region(self) -> bool:
        return self.start > 0 or self.end is not None


@dataclass(frozen=True)
class SamplerDefaults:
    """A backbone's own values for the optional `EditSettings`, and how it is best sampled."""

    steps: int
    sigma_max: float
    sigma_min: float
    cfg: float
    noise_draws: int
    melody_rate: float
    melody_steps: int
    # These two are given at evenly spaced strengths from 0 to 1.
    steering: tuple[float, ...]  # how far to move, in units of `Encoded.distance`; see `blends`
    depth: tuple[float, ...]  # a factor on sigma_min and melody_rate
    restore_below: float = 0.0  # under this strength, what the codec loses is added back
    apg: bool = False  # whether `cfg` is adaptive projected guidance
    grid: Callable[[int], Sequence[float]] | None = None  # its own sigmas for a number of steps
    window_frames: int | None = None  # the most that it takes at once; None is any stretch
    quick_steps: int | None = None  # in place of `steps` for our own edit, which needs fewer
    # Whether `steering` is the target's share of the velocity, and not a distance to steer to.
    blends: bool = False
    apg_frames: int = 0  # our own edit guides a shorter latent only as hard as one of this length


@dataclass(frozen=True, eq=False)
class Encoded:
    """A recording in a backbone's latent space. A backbone may subclass it to keep more."""

    audio: Audio
    latent: Tensor  # (1, ..., frames)
    tuning: float = 0.0  # semitones from A = 440 Hz
    description: str = ""  # what the backbone hears in it, if it can tell
    editable: Tensor | None = field(default=None, kw_only=True)  # 0 where the latent must stay
    notes: tuple[str, ...] = field(default=(), kw_only=True)  # for the user
    # The loudness of stretches of `audio`, by their first and last samples, once it is measured.
    known_lufs: dict[tuple[int, int], float] = field(default_factory=dict, kw_only=True)
    # The time whose style each frame takes, where frames are not evenly spaced.
    times_s: Tensor | None = field(default=None, kw_only=True)
    seed: int = field(default=0, kw_only=True)  # of the take that is being made from it

    def distance(self, change: Tensor) -> Tensor:
        """The size of a `change` to the latent, as a norm in which a full change of style is 1.

        That is as far as the latent's own frames lie from each other, which is about how far the
        same tune lies in another style.
        """
        spread = self.latent.var(dim=-1).mean().maximum(self.latent.square().mean() / 4)
        share = 1 if self.editable is None else self.editable.square().mean() + 1e-12
        return (change.square().mean() / (2 * spread * share)).sqrt()


class Step(NamedTuple):
    """Where the sampler stands, for a guide to judge."""

    number: int
    sigma: float
    sigma_next: float
    clean: Tensor  # the clean latent that the target's velocity leads to
    source: Tensor
    origin: Tensor | None  # the same estimate for the source, which the tail lacks

    def heading_for(self) -> Tensor:
        """Where the edit would end. In the window, that is `clean` with the source's detail."""
        return self.clean if self.origin is None else self.clean + self.source - self.origin


Guide = Callable[[Step], "Tensor | float"]  # a shift of the clean latent
EstimateChroma = Callable[
    ["Tensor"], Iterable[Frames]
]  # a latent's chroma, one stretch after another


class GuideSettings(NamedTuple):
    """What one edit asks of melody guidance."""

    goal: float  # the share of the source's chroma to keep
    rate: float  # the longest guidance step
    iterations: int  # guidance steps for each of the sampler's
    steps: int  # the sampler's
    melody: float = 1.0  # the control that these follow from


class ChromaEstimator(NamedTuple):
    """How guidance estimates the chroma of a latent, and how it then moves the latent."""

    estimate: EstimateChroma
    target: Frames  # the source's chroma
    note: str = ""  # for the user, if it is not the form that they asked for
    guide: Callable[[GuideSettings], Guide] | None = None  # in place of the plain gradient steps


# The frozen queries, (rows, frames, width) in any grouping of width -> what they read there.
Read = Callable[["Tensor"], "Tensor"]
Site = Callable[[Read], Iterator["RemovableHandle"]]  # hooks one block


@dataclass(frozen=True)
class AttentionSites:
    """Where a cross-adapter joins a backbone: its cross-attention, block by block."""

    backbone: str
    sites: Sequence[Site]
    heads: int
    head_size: int
    token_width: int  # of the text tokens that the picture's stand beside
    # Where the model rotates its queries: (rows, tokens, heads, size) and positions -> the same.
    rotate: Callable[[Tensor, Tensor], Tensor] | None = None
    weights: str = ""  # a fingerprint, where same-sized models are unrelated


@dataclass(frozen=True)
class Abilities:
    """What a kind of backbone can do. It is known before any weights are loaded."""

    model: str  # as messages and adapters' files name it
    plays_parts: bool = False  # it synthesises notes, so it can give MIDI and stems
    composes: bool = False  # it can make music from noise alone
    # The fields of `Corrections` that it uses. With none, no lead sheet is heard for it.
    corrections: tuple[str, ...] = ()
    longest_paper_s: float = math.inf  # the paper's guidance holds a whole decode in memory

    def require(
        self,
        *,
        midi: bool = False,
        stems: bool = False,
        soundfont: bool = False,
        corrections: Corrections | None = None,
        styles: Iterable[Style] = (),
    ) -> None:
        """Refuse an output that the backbone cannot give, or an option that it would ignore."""
        if not self.plays_parts and any((style.band + style.mix).strip() for style in styles):
            raise MSTError(
                f"{self.model} cannot use band or mix; say it in the style, or use the starter."
            )
        if soundfont and not self.plays_parts:
            raise MSTError(
                f"{self.model} cannot use a soundfont; leave that out, or use the starter."
            )
        if midi and not self.plays_parts:
            raise MSTError(
                f"{self.model} gives no MIDI; "
                "use the starter, or run mst describe --midi on the result."
            )
        if stems and not self.plays_parts:
            raise MSTError(
                f"{self.model} gives no stems; use the starter, or split the result with Demucs."
            )
        given = vars(corrections or Corrections())
        names = [f.name for f in fields(Corrections) if given[f.name] != f.default]
        if unused := [name for name in names if name not in self.corrections]:
            raise MSTError(
                f"{self.model} cannot use {' or '.join(unused)}; leave that out, or use the starter."
            )


class Advice(NamedTuple):
    """What a user should do about each fault whose cause depends on the backbone."""

    silent_result: str = "run mst check, or the Check Backbone node"
    broken_decoder: str = "Run the VAE in float32 (in ComfyUI, --fp32-vae), or download it again."
    lossy_codec: str = "The VAE loses the tune; load this model's own, or download it again."
    overflow: str = "Run the model in bfloat16 or float32 (in ComfyUI, --bf16-unet or --fp32-unet)."
    no_denoising: str = "The model does not denoise; check its file, its VAE and any LoRA."


class Backbone:
    """A frozen flow model with its codec and its text encoder.

    Code outside a backbone uses what is declared here and nothing else. Threads may share one.
    """

    name: str  # with whatever tells it from others of its kind, such as its precision
    recipe: SamplerDefaults
    frame_rate_hz: float  # of its latent
    kind = "custom"  # as the `backbone` option names it, and the trainer of its adapters knows it
    abilities = Abilities("This backbone")
    advice = Advice()
    adapter: Any = None  # the `CrossAdapter` that pictures are shown to
    tapping: ValueHooks | None = None  # reaches its self-attention values, which RF-Edit swaps

    def encode(self, audio: Audio, sheet: LeadSheet | None = None) -> Encoded:
        """`sheet` is the lead sheet of `audio`. If it needs one and gets none, it hears its own."""
        raise NotImplementedError

    def decode(self, latent: Tensor, source: Any) -> Audio:
        """Mono or stereo at any rate, starting when `source`, this backbone's `Encoded`, does."""
        raise NotImplementedError

    def condition(self, style: Style, source: Any) -> Any:
        """`style` in the model's own terms. An empty style is the unconditional one."""
        raise NotImplementedError

    def run(self, source: Any, conditions: Mapping[str, Any], loop: EditLoop) -> Tensor:
        """Call `loop` with a velocity for each named condition. They are valid only inside it."""
        raise NotImplementedError

    def listener(
        self, source: Any, is_exact: bool, whole: bool, on_step: Callable[[], None]
    ) -> ChromaEstimator:
        """The chroma estimator for melody guidance: fast, exact in windows, or exact on the `whole`.

        The estimator is cached while the backbone lives, so it must not refer to the backbone.
        """
        raise NotImplementedError

    @property
    def device(self) -> torch.device | None:
        """Where its networks are, if they can move while it lives."""
        return None

    @property
    def mount(self) -> AttentionSites:
        raise MSTError(f"{self.abilities.model} cannot take a cross-adapter; use the starter.")

    def play(self, latent: Tensor, source: Any, stems: bool = False) -> Played:
        """Decode a latent, with its notes and stems too if `abilities.plays_parts`.

        The caller may write over the samples.
        """
        decoded = self.decode(latent, source)
        return Played(Audio(decoded.waveform.clone(), decoded.sample_rate), {})

    def with_soundfont(self, path: str | Path) -> Backbone:
        """A copy whose `play` uses that SF2 or SF3 file, if `abilities.plays_parts`."""
        raise MSTError(f"{self.abilities.model} cannot use a soundfont; use the starter.")

    def recipe_for(self, styles: Sequence[Style]) -> SamplerDefaults:
        """Its sampler defaults for an edit towards `styles`."""
        return self.recipe

    def constrain(
        self, edited: Tensor, conditions: Sequence[Any], weights: Tensor | None
    ) -> Tensor:
        """Change `edited` to meet the hard constraints in the targets' `conditions`.

        Several are weighted by `weights`, (conditions, frames).
        """
        return edited

    def remarks(
        self, edited: Tensor, source: Any, tracks: Sequence[Track], styles: Sequence[Style]
    ) -> list[str]:
        """What it can tell the user about an edit that it made towards `styles`."""
        return []

    def require_sound(self, decoded: Audio, source: Audio) -> None:
        """Refuse what its decoder gave for `source`, if that shows a fault."""

    def check_guidance(self, source: Encoded, on_step: Callable[[], None]) -> tuple[str, str]:
        """For `mst check`: what it finds of its own guidance, and advice if that is a failure."""
        return "", ""

    def activate(self) -> None:
        """Bring its networks to the device that they work on, if a host moves them in between."""

    def bringing(
        self, conditionings: Mapping[str, Any], sigmas: Tensor | None, latent: dict | None
    ) -> Backbone:
        """A copy that uses a ComfyUI user's own conditionings, sigmas and latent."""
        raise MSTError(
            "Your own conditioning, sigmas or latent need a backbone from Backbone from Model; "
            "connect one."
        )


@dataclass(frozen=True)
class Score:
    """One figure. A `value` of None is undefined, and `note` then says why."""

    name: str
    value: float | None
    note: str = ""
    model: str = ""  # the pretrained model behind it, if any
    size: int | None = None  # how many clips or pairs it is of, if it is of a set
    shuffled: float | None = None  # the same score for pairs that do not belong together
