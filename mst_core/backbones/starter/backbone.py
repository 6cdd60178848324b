"""The starter as a `Backbone`."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...audio.conform import mono
from ...audio.soundfonts import load_soundfont
from ...corrections import Corrections
from ...errors import MSTError
from ...features.chroma import chromagram
from ...features.hearing import hear
from ...features.spectrum import RATE_HZ
from ...features.text import TEXT_WIDTH, embed_tokens
from ...leadsheet import PARTS, LeadSheet, Track
from ...types import (
    Abilities,
    Advice,
    AttentionSites,
    Audio,
    Backbone,
    ChromaEstimator,
    EditLoop,
    Encoded,
    Played,
    SamplerDefaults,
    Style,
)
from ...weights import load_weights, read_metadata, save_weights
from ..adapter.choice import shipped_adapter
from ..adapter.conditioning import is_shown, style_conditioning
from ..adapter.mount import ImageKeysValues, with_picture
from .attention import MODEL_NAME, mount_starter, tap_director
from .band import Band
from .director import Director
from .encoder import Outline, as_heard, describe_heard, encode, outline
from .flow import Flow, FlowCondition, ruled_out
from .guide import chart_estimator
from .idioms import IdiomHead
from .latent import by_trait, overall_traits, pack, unpack
from .mixing import mix_down
from .orchestra import Orchestra
from .palette import TRAITS
from .patterning import Patterning
from .performance import Performance, credits, played_idioms
from .sampled import SampledBand
from .sounds import Instruments
from .wishes import Wishes, read_wishes

SHIPPED = Path(__file__).with_name("weights")
WEIGHTS_VERSIONS = {"voices": 1, "director": 1, "idioms": 1, "band": 2}
_PICTURE_STEPS = 6  # a picture leaves a wide choice, which three steps would narrow
_WHOLE_SONG = 10**6  # beats: the flow follows a song's form, so it is never given a window
_REINSTALL = "Its weights may be damaged; install the package again, or train the starter again."
_OWN_TRANSCRIBER = (
    "This starter's own transcriber is no longer used, as every backbone shares one hearing; "
    "delete its transcriber.safetensors to drop this note."
)
_OLD_BAND = (
    "This starter's band is of an earlier kind, so the shipped one plays under its director and "
    "voices; delete its band.safetensors to drop this note."
)


@dataclass(frozen=True, eq=False)
class Transcription(Encoded):
    song: Outline = field(kw_only=True)
    patterning: Patterning = field(kw_only=True)

    def distance(self, change: Tensor) -> Tensor:
        """The most weight that any one trait moves between its options. The notes follow those."""
        traits = overall_traits(change)
        moved = torch.cat([weights.abs().sum(dim=-1) for weights in by_trait(traits).values()])
        return moved.max() / 2


class Condition(NamedTuple):
    brief: FlowCondition
    picture: ImageKeysValues | None
    wishes: Wishes


class Starter(Backbone):
    """Restyles by hearing a lead sheet, arranging it with a flow, and synthesising the parts."""

    name, kind, frame_rate_hz = MODEL_NAME, "starter", 2.0  # a frame is a beat, at any tempo
    reads_wishes = True  # without, words act through the flow alone
    abilities = Abilities(
        MODEL_NAME, plays_parts=True, corrections=tuple(f.name for f in fields(Corrections))
    )
    advice = Advice(
        silent_result="if the audio is only drums, choose a style with drums",
        broken_decoder=_REINSTALL,
        lossy_codec=_REINSTALL,
        overflow=_REINSTALL,
        no_denoising=f"The model does not denoise. {_REINSTALL}",
    )
    recipe = SamplerDefaults(
        steps=6,
        sigma_max=0.96,
        sigma_min=0.7,
        cfg=1.0,
        noise_draws=1,
        melody_rate=0.13,
        melody_steps=2,
        steering=(0.0, 0.3, 0.55, 0.8, 1.3),
        depth=(0.0, 1.0, 1.0, 1.0, 1.0),
        restore_below=0.45,
        window_frames=_WHOLE_SONG,
        quick_steps=3,
    )

    def __init__(self, folder: Path, device: torch.device) -> None:
        has_band = part_path(folder, "band").exists() and not _has_old_band(folder)
        has_idioms = part_path(folder, "idioms").exists()
        self._notes = (_OWN_TRANSCRIBER,) * part_path(folder, "transcriber").exists()
        self._notes += (_OLD_BAND,) * (part_path(folder, "band").exists() and not has_band)
        self._band = load_network(Band(), folder, "band") if has_band else shipped_band()
        head = load_network(IdiomHead(TEXT_WIDTH), folder if has_idioms else SHIPPED, "idioms")
        self._head = head.to(device)
        self.director = load_network(Director(TEXT_WIDTH), folder, "director").to(device)
        self._orchestra: Instruments = Orchestra(load_part(folder, "voices"))
        self._device = device
        self._mount = mount_starter(self.director)
        self.adapter = shipped_adapter(self._mount)
        self.tapping = partial(tap_director, self.director)

    @property
    def mount(self) -> AttentionSites:
        return self._mount

    def recipe_for(self, styles: Sequence[Style]) -> SamplerDefaults:
        if is_shown(self, *styles):
            return replace(self.recipe, quick_steps=_PICTURE_STEPS)
        return self.recipe

    def encode(self, audio: Audio, sheet: LeadSheet | None = None) -> Transcription:
        sheet = sheet or hear(audio)
        if not (sheet.has_notes or sheet.drums):
            raise MSTError(
                "No notes or drums were heard in the audio; choose a recording of music."
            )
        song = outline(sheet)
        middles_s = song.grid.bar_middles_s[song.grid.bar]
        return Transcription(
            audio,
            pack(encode(song)),
            sheet.tuning,
            describe_heard(sheet),
            notes=self._notes,
            # A whole bar takes the style of its middle, so styles change on the nearest bar line.
            times_s=torch.from_numpy(middles_s.clip(0, sheet.duration_s)),
            song=song,
            patterning=Patterning(song, self._band),
        )

    def decode(self, latent: Tensor, source: Transcription) -> Audio:
        return self.play(latent, source).audio

    def play(self, latent: Tensor, source: Transcription, stems: bool = False) -> Played:
        performance = Performance(source.song, unpack(latent))
        tracks, settings = performance.tracks(), performance.mix_settings()
        return mix_down(self._orchestra, tracks, settings, source.audio, source.tuning, stems)

    def with_soundfont(self, path: str | Path) -> "Starter":
        sampled = copy.copy(self)
        sampled._orchestra = SampledBand(load_soundfont(path), self._orchestra)
        return sampled

    def constrain(
        self, edited: Tensor, conditions: Sequence[Condition], weights: Tensor | None
    ) -> Tensor:
        """Wishes hold exactly, however far the edit went."""
        chart = unpack(edited)
        weights = torch.ones(1, edited.shape[-1]) if weights is None else weights
        wishes = [condition.wishes for condition in conditions]
        forbidden = torch.stack([ruled_out(TRAITS, own.allowed) for own in wishes], dim=1)
        chart.traits.masked_fill_(forbidden[:, weights.argmax(dim=0)], -1e3)
        gains_db = [[float(own.mix_db.get(part, 0)) for own in wishes] for part in PARTS]
        silent = [[float(part in own.silent) for own in wishes] for part in PARTS]
        return pack(chart._replace(mix=torch.tensor([gains_db, silent]) @ weights))

    def remarks(
        self,
        edited: Tensor,
        source: Transcription,
        tracks: Sequence[Track],
        styles: Sequence[Style],
    ) -> list[str]:
        """Who played what, and any wish that was not met."""
        idioms = played_idioms(unpack(edited))
        unmet = (note for style in styles for note in self._wishes(style, source).notes)
        return [credits(tracks, idioms), *dict.fromkeys(unmet)]

    def listener(
        self, source: Transcription, is_exact: bool, whole: bool, on_step: Callable[[], None]
    ) -> ChromaEstimator:
        chroma = chromagram(mono(source.audio, RATE_HZ), source.tuning)
        note = "No gradient passes through this backbone's decoder, so fast guidance was used."
        return chart_estimator(source.song, chroma, note * is_exact)

    def condition(self, style: Style, source: Transcription) -> Condition:
        wishes = self._wishes(style, source)
        # Wishes alone, such as "no drums", leave the rest as the song has it.
        has_only_wishes = bool(style.prompts) and not (wishes.text.strip() or style.picture)
        words = source.description if has_only_wishes else wishes.text
        sentences, picture = style_conditioning(
            self, Style(words, style.picture, style.image_weight)
        )
        prompts = [(self.tokens(text), share) for text, share in sentences]
        only_removes = all(own == {"none"} for own in wishes.allowed.values())
        as_played = has_only_wishes and only_removes and not source.song.sheet.is_bare
        if has_only_wishes:
            wishes = replace(wishes, allowed=as_heard(source.song.sheet, wishes.allowed))
        return Condition(
            FlowCondition(prompts, wishes.allowed_in_genre, as_played), picture, wishes
        )

    def tokens(self, text: str) -> Tensor:
        """(1, tokens, width), with no tokens for no words."""
        return _tokens(text).to(self._device)

    def run(
        self, source: Transcription, conditions: Mapping[str, Condition], loop: EditLoop
    ) -> Tensor:
        flow = Flow(
            self.director,
            self._head,
            source.patterning,
            unpack(source.latent).emphasis,
            source.seed,
        )

        def velocity(name: str, brief: FlowCondition, x: Tensor, sigma: float) -> Tensor:
            brief = brief._replace(as_played=True) if name == "source" else brief
            return flow.denoise(brief, x, sigma).sub_(x).div_(-sigma)

        return loop(
            {
                name: with_picture(picture, partial(velocity, name, brief))
                for name, (brief, picture, _) in conditions.items()
            }
        )

    def _wishes(self, style: Style, source: Transcription) -> Wishes:
        return read_wishes(style, source.song.sheet) if self.reads_wishes else Wishes(style.text)


def load_starter(folder: str | Path | None = None, device: str | torch.device = "cpu") -> Starter:
    """The shipped starter, or the one that `mst train starter` left in `folder`."""
    path = SHIPPED if folder is None else Path(folder).resolve()
    written = tuple(file.stat().st_mtime_ns for file in sorted(path.glob("*.safetensors")))
    return _cached(path, torch.device(device), written)


def describe_instruments(audio: Audio) -> str:
    """What the starter hears playing in the loudest half minute, for backbones that cannot tell."""
    parts = audio.waveform.split(30 * audio.sample_rate, dim=-1)
    loudest = Audio(max(parts, key=lambda part: float(part.norm())), audio.sample_rate)
    sheet = hear(loudest)
    return describe_heard(sheet) if sheet.has_notes or sheet.drums else "ambient sound"


@lru_cache(maxsize=64)
def _tokens(text: str) -> Tensor:
    with torch.inference_mode(False):  # an adapter's training may later differentiate past them
        return embed_tokens([text])[0] if text else torch.zeros(1, 0, TEXT_WIDTH)


@lru_cache(maxsize=2)
def _cached(folder: Path, device: torch.device, written: tuple[int, ...]) -> Starter:
    with torch.random.fork_rng(devices=[]):  # building layers draws from the caller's generator
        return Starter(folder, device)


def part_path(folder: Path, part: str) -> Path:
    return folder / f"{part}.safetensors"


def save_part(tensors: Mapping[str, Tensor], folder: Path, part: str) -> None:
    save_weights(
        tensors, part_path(folder, part), kind=f"starter {part}", version=WEIGHTS_VERSIONS[part]
    )


def load_part(folder: Path, part: str) -> dict[str, Tensor]:
    return load_weights(
        part_path(folder, part), kind=f"starter {part}", version=WEIGHTS_VERSIONS[part]
    )


def load_network[Net: nn.Module](network: Net, folder: Path, part: str) -> Net:
    network.load_state_dict(load_part(folder, part))
    return network.eval().requires_grad_(False)


def shipped_band() -> Band:
    return load_network(Band(), SHIPPED, "band")


def _has_old_band(folder: Path) -> bool:
    """Version 1 was a network on a piano roll, which held nothing that a user had chosen."""
    kind, version = "starter band", WEIGHTS_VERSIONS["band"]
    path = part_path(folder, "band")
    found = read_metadata(path, kind=kind, version=version, noun=kind, maker="mst train starter")
    return int(found["version"]) < version
