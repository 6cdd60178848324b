"""The one restyle that the nodes, the command line and Python all call."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from .audio.limits import require_audio
from .audio.loudness import CEILING, limit
from .audio.regions import Region
from .audio.stems import sung_spans
from .backbones.adapter.conditioning import picture_notes, style_name
from .backbones.starter.backbone import load_starter
from .backbones.starter.wishes import require_band
from .corrections import Corrections
from .errors import MSTError
from .finishing import finish
from .leadsheet import PARTS, Arrangement, LeadSheet, Track
from .options import OPTIONS
from .preparing import Prepared, lead_sheet
from .sampling.edit import edit_latent
from .sampling.plan import Plan, target_name
from .storyboard import Storyboard
from .types import (
    MAX_SEED,
    Audio,
    Backbone,
    EditSettings,
    Encoded,
    OnStep,
    StemWaves,
    Style,
    Velocity,
)
from .weights import find_device

if TYPE_CHECKING:
    from .metrics.takes import Take

# A float file further over full scale than this is turned down: matching it would crush the result.
_HIGHEST_PEAK = 2.0
_LONG_S = 60  # from here on, one step is too long to wait for Cancel
# For each thing that hearing can doubt: its name for the user, and the correction that mends it.
_DOUBTS = {
    "melody": ("the melody", "lead_sheet"),
    "tempo_bpm": ("the tempo", "bpm"),
    "time_signature": ("the metre", "time_signature"),
    "key": ("the key", "lead_sheet"),
    "chords": ("the chords", "progression"),
}


@dataclass(frozen=True)
class Restyled:
    audio: Audio
    source: str  # the words that the edit started from; empty if nothing was edited
    style: str  # the words that it moved to
    seed: int = 0
    moved: float = 0.0  # how far the latent went; 1 is a full change of style
    notes: tuple[str, ...] = ()  # what the backbone assumed, and what went otherwise than asked
    take: "Take | None" = None  # its scores, if it is one of several takes
    evaluations: int = 0  # how many times a latent, or a window of one, went through the model
    # What was synthesised, at its times in the whole song. None if the backbone plays no notes.
    arrangement: Arrangement | None = None
    # If asked for: each of `PARTS`, and `source` where any of it remains. They add up to `audio`.
    stems: Mapping[str, Audio] = field(default_factory=dict, hash=False)

    def __str__(self) -> str:
        edit = f'from "{self.source}" to "{self.style}"' if self.source else "unchanged"
        return "\n".join([edit, *self.notes])


class _Band(NamedTuple):
    """How the edited latent is played."""

    backbone: Backbone  # with any soundfont
    stems: bool
    sung_s: Sequence[tuple[float, float]]  # where the melody leaves room for a singer


def restyle(
    audio: Audio,
    style: Style | Storyboard | str,
    settings: EditSettings | None = None,
    *,
    source: Style | str = "",
    backbone: Backbone | None = None,
    on_step: OnStep | None = None,
    corrections: Corrections | None = None,
    stems: bool = False,
    soundfont: str | Path | None = None,
    under: Audio | None = None,
) -> Restyled:
    """`audio` in `style`, with its rate, channels, length and loudness.

    `source` describes `audio`; left empty, the backbone works it out. The default backbone is the
    starter. `on_step(done, total)` reports progress, and cancels by raising. `corrections` mend
    what is heard in `audio`. Asking for `stems` changes no sample of the result.
    The starter plays on `soundfont`, an SF2 or SF3 file, if there is one. `under` is the voice of
    a singer whom `audio` backs: the starter's melody then rests while the singer sings.
    """
    return restyle_takes(
        audio,
        style,
        settings,
        takes=1,
        source=source,
        backbone=backbone,
        on_step=on_step,
        corrections=corrections,
        stems=stems,
        soundfont=soundfont,
        under=under,
    )[0]


@torch.no_grad()
def restyle_takes(
    audio: Audio,
    style: Style | Storyboard | str,
    settings: EditSettings | None = None,
    *,
    takes: int,
    source: Style | str = "",
    backbone: Backbone | None = None,
    on_step: OnStep | None = None,
    corrections: Corrections | None = None,
    stems: bool = False,
    soundfont: str | Path | None = None,
    under: Audio | None = None,
) -> list[Restyled]:
    """`restyle` with `takes` seeds from `settings.seed` up, the best first. CLAP ranks several."""
    style = Style(style) if isinstance(style, str) else style
    story = style if isinstance(style, Storyboard) else Storyboard([style])
    settings = settings or EditSettings()
    OPTIONS["takes"].require("takes", takes)
    require_audio(audio, "The audio")
    story.require_within(audio.duration_s)
    require_band(*story.styles)
    if (peak := float(torch.stack(audio.waveform.aminmax()).abs().max())) > _HIGHEST_PEAK:
        audio = Audio(audio.waveform * (CEILING / peak), audio.sample_rate)
    sung_s = sung_spans(under, audio) if under else []
    region = Region(audio, settings.start, settings.end, settings.fade, settings.loop)
    backbone = backbone or load_starter(device=find_device())
    backbone.abilities.require(
        stems=stems, soundfont=bool(soundfont), corrections=corrections, styles=story.styles
    )
    band = _Band(backbone.with_soundfont(soundfont) if soundfont else backbone, stems, sung_s)
    plan = Plan(backbone.recipe_for(story.styles), settings)
    _require_possible(backbone, plan, region, story)
    seeds = [(int(settings.seed) + take) % (MAX_SEED + 1) for take in range(takes)]
    if takes > 1:
        preload_clap()
    if settings.strength == 0 or region.is_silent:
        same = _unchanged(backbone, audio, corrections, str(story), stems)
        results = [replace(same, seed=seed) for seed in seeds]
    else:
        source = Style(source) if isinstance(source, str) else source
        results = list(
            _edits(backbone, plan, region, corrections, source, story, seeds, band, on_step)
        )
    return results if takes == 1 else _ranked(results, region, story.overall, corrections)


@torch.no_grad()
def round_trip(audio: Audio, backbone: Backbone | None = None) -> Audio:
    """`audio` encoded and decoded with no edit: what the codec alone keeps of it."""
    require_audio(audio, "The audio")
    backbone = backbone or load_starter(device=find_device())
    encoded = Prepared(backbone, audio).encoded
    return finish(backbone, encoded.latent, encoded, 1.0, slice(None)).audio


def _require_possible(backbone: Backbone, plan: Plan, region: Region, story: Storyboard) -> None:
    heard_s = region.excerpt().duration_s if plan.is_paper and plan.is_guided else 0
    if heard_s > (longest_s := backbone.abilities.longest_paper_s):
        raise MSTError(
            f"The paper's guidance takes at most {longest_s:g} s, not {heard_s:.0f}; "
            "choose a region, or the default preset."
        )
    if plan.settings.method == "rf-edit" and backbone.tapping is None:
        raise MSTError("rf-edit cannot reach this backbone's attention; choose another method.")
    if plan.settings.method == "rf-edit" and len(story.styles) > 1:
        raise MSTError("rf-edit takes one style at a time; choose another method, or one style.")


def preload_clap() -> None:
    """Load CLAP now, as a download that failed after the edits would lose them."""
    from .features.clap import embed_texts

    embed_texts(["music"])


def _unchanged(
    backbone: Backbone, audio: Audio, corrections: Corrections | None, style: str, stems: bool
) -> Restyled:
    same = limit(Audio(audio.waveform.clone(), audio.sample_rate), ceiling=1.0)
    waves = {part: torch.zeros_like(same.waveform) for part in PARTS if stems}
    waves |= {"source": same.waveform.clone()} if stems else {}
    sheet = lead_sheet(backbone, audio, corrections) if backbone.abilities.plays_parts else None
    arrangement = _arrangement(backbone, sheet, ())
    return Restyled(same, "", style, arrangement=arrangement, stems=_as_audio(waves, same))


def _edits(
    backbone: Backbone,
    plan: Plan,
    region: Region,
    corrections: Corrections | None,
    source: Style,
    story: Storyboard,
    seeds: list[int],
    band: _Band,
    on_step: OnStep | None,
) -> Iterator[Restyled]:
    """The audio and the styles are encoded once for all of `seeds`."""
    done, total = 0, 1 + len(seeds) * (plan.steps + 1)  # encoding, and each decoding
    evaluations = 0

    def report(steps: int = 0) -> None:
        nonlocal done
        done += steps
        if on_step is not None:
            on_step(done, total)

    def counted(inner: Velocity, x: Tensor, sigma: float) -> Tensor:
        nonlocal evaluations
        evaluations += 1
        if encoded.audio.duration_s > _LONG_S:
            report()
        return inner(x, sigma)

    def loop(seed: int, own_notes: list[str], velocities: Mapping[str, Velocity]) -> Tensor:
        return edit_latent(
            plan,
            encoded,
            {name: partial(counted, inner) for name, inner in velocities.items()},
            estimator,
            on_step=lambda *_: report(1),
            seed=seed,
            weights=weights,
            tapping=backbone.tapping,
            on_note=own_notes.append,
        )

    report()
    # Heard from the whole song, so that a region has the same bars as the player and the MIDI file.
    sheet = lead_sheet(backbone, region.song, corrections)
    if sheet and backbone.abilities.plays_parts:
        sheet = sheet.resting(band.sung_s)
    prepared = Prepared(backbone, region.excerpt(), sheet and sheet.excerpt(*region.heard_s))
    encoded = prepared.encoded
    source = source if source.prompts else Style(prepared.description())
    estimator = prepared.estimator(plan, report) if plan.is_guided else None
    weights = _style_weights(backbone, encoded, region, story) if len(story.styles) > 1 else None
    report(1)
    styles = {"source": source} | {target_name(n): style for n, style in enumerate(story.styles)}
    styles |= {"none": Style()} if plan.needs_no_prompt else {}
    conditions = prepared.conditions(styles)
    targets = [conditions[target_name(number)] for number in range(len(story.styles))]
    names = style_name(backbone, source), story.told(partial(style_name, backbone))
    notes = [*encoded.notes, estimator.note if estimator else ""]
    notes += picture_notes(backbone, *story.styles, source)
    notes += [_doubts(backbone, sheet)] if sheet else []
    for seed in seeds:
        evaluations = 0
        own_notes = list(notes)
        edited = backbone.run(
            replace(encoded, seed=seed), conditions, partial(loop, seed, own_notes)
        )
        moved = float(encoded.distance(edited - encoded.latent))
        edited = backbone.constrain(edited, targets, weights)
        played = finish(
            band.backbone, edited, encoded, plan.settings.strength, region.changed, band.stems
        )
        whole = region.join(played.audio, played.stems)
        report(1)
        tracks = region.place(played.tracks)
        remarks = backbone.remarks(edited, encoded, tracks, story.styles)
        said = tuple(filter(None, [*own_notes, *remarks, *played.notes, _shortfall(moved, plan)]))
        yield Restyled(
            whole,
            *names,
            seed,
            moved,
            said,
            evaluations=evaluations,
            arrangement=_arrangement(backbone, sheet, tracks),
            stems=_as_audio(played.stems, whole),
        )


def _arrangement(
    backbone: Backbone, sheet: LeadSheet | None, tracks: tuple[Track, ...]
) -> Arrangement | None:
    return Arrangement(sheet, tracks) if sheet and backbone.abilities.plays_parts else None


def _as_audio(stems: StemWaves, mix: Audio) -> dict[str, Audio]:
    return {name: Audio(wave, mix.sample_rate) for name, wave in stems.items()}


def _doubts(backbone: Backbone, sheet: LeadSheet) -> str:
    """What is doubtful in `sheet`, of what the backbone uses, and how to correct each."""
    abilities = backbone.abilities
    unused = set() if abilities.plays_parts else {"melody"}
    if not sheet.has_notes:  # drums alone have no tune or harmony to get wrong
        unused |= {"melody", "key", "chords"}
    doubts = [
        f"{name} (set {correction})"
        for what, (name, correction) in _DOUBTS.items()
        if what in sheet.doubtful and what not in unused and correction in abilities.corrections
    ]
    return f"These may have been misheard: {', '.join(doubts)}." if doubts else ""


def _style_weights(
    backbone: Backbone, source: Encoded, region: Region, story: Storyboard
) -> Tensor:
    frames = torch.arange(source.latent.shape[-1], dtype=torch.float64)
    time_s = frames / backbone.frame_rate_hz if source.times_s is None else source.times_s
    return story.weights(region.song_time_s(time_s), region.span_s).to(source.latent)


def _ranked(
    results: list[Restyled], region: Region, style: Style, corrections: Corrections | None
) -> list[Restyled]:
    """By their scores inside the region, as the rest is the source in all of them."""
    from .metrics.pair import compare_all  # brings in CLAP, which a single take never needs
    from .metrics.takes import Take, ranked

    mixes = [result.audio for result in results]
    scores = compare_all(region.song, mixes, style, corrections=corrections, region_s=region.span_s)
    by_seed = {result.seed: result for result in results}
    takes = (Take(r.audio, c, r.seed, str(r)) for r, c in zip(results, scores, strict=True))
    return [replace(by_seed[take.seed or 0], take=take) for take in ranked(takes)]


def _shortfall(moved: float, plan: Plan) -> str:
    share = moved / max(plan.change, 1e-6)
    if share > 0.4 or not plan.is_ours:
        return ""
    return (
        f"The edit moved only {share:.0%} as far as strength asks, because the model hears little "
        "between the two descriptions; describe the source better, or choose a bolder style."
    )
