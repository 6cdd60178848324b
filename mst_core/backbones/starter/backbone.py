"""The starter as a `Backbone`."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...audio.conform import fit_length, mono
from ...corrections import Corrections
from ...errors import MSTError
from ...features.chroma import CHROMA_RATE_HZ, chromagram
from ...features.hearing import hear
from ...features.spectrum import FRAME_RATE_HZ, HOP, RATE_HZ
from ...features.text import TEXT_WIDTH, embed_tokens
from ...leadsheet import LeadSheet, Note, Track
from ...types import (
    Abilities,
    Advice,
    Audio,
    Backbone,
    EditLoop,
    Encoded,
    Frames,
    Hear,
    Listener,
    Mount,
    Played,
    Recipe,
    Style,
)
from ...weights import load_weights, save_weights
from ..adapter.choice import shipped_adapter
from ..adapter.cues import cue, is_shown
from ..adapter.mount import Shown, seeing
from .attention import MODEL_NAME, mount_starter, tap_director
from .band import STRIDE, Band
from .decoder import dynamics_gain, play_tracks
from .director import Director
from .encoder import encode
from .flow import Prompts, denoise
from .guide import LevelGuide
from .latent import LEVEL_ROWS, PARTS, TRAIT_FRAMES, Sheet, by_trait, overall_traits, pack, unpack
from .orchestra import Orchestra
from .palette import TRAITS
from .performance import Performance
from .probe import chroma_predictor
from .voices import SYNTH_RATE_HZ

SHIPPED = Path(__file__).with_name("weights")
WEIGHTS_VERSION = 1
_PICTURE_STEPS = 6  # a picture leaves a wide choice, which three steps would narrow
_INAUDIBLE = 1e-3  # the gain under which a note counts as not played
_REINSTALL = "Its weights may be damaged; install the package again, or train the starter again."
_OWN_TRANSCRIBER = (
    "This starter's own transcriber is no longer used, as every backbone shares one hearing; "
    "delete its transcriber.safetensors to drop this note."
)


@dataclass(frozen=True, eq=False)
class Transcription(Encoded):
    timing: Tensor = field(kw_only=True)  # where attacks lie between frames
    sheet: LeadSheet = field(kw_only=True)

    def distance(self, change: Tensor) -> Tensor:
        """The most weight that any one trait moves between its options. The notes follow those."""
        traits = overall_traits(change)
        moved = torch.cat([weights.abs().sum(dim=-1) for weights in by_trait(traits).values()])
        return moved.max() / 2


class Condition(NamedTuple):
    prompts: Prompts
    picture: Shown | None


class Starter(Backbone):
    """Restyles by transcribing, editing the notes with a flow, and synthesising them."""

    name, kind, frame_rate_hz = MODEL_NAME, "starter", FRAME_RATE_HZ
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
    recipe = Recipe(
        steps=6,
        sigma_max=0.96,
        sigma_min=0.7,
        cfg=1.0,
        noise_draws=1,
        melody_rate=0.075,
        melody_steps=2,
        steering=(0.0, 0.3, 0.55, 0.8, 1.3),
        depth=(0.0, 1.0, 1.0, 1.0, 1.0),
        restore_below=0.45,
        quick_steps=3,
    )

    def __init__(self, folder: Path, device: torch.device) -> None:
        self._notes = (_OWN_TRANSCRIBER,) * part_path(folder, "transcriber").exists()
        self._band = load_network(Band(), folder, "band").to(device)
        self.director = load_network(Director(TEXT_WIDTH), folder, "director").to(device)
        self._orchestra = Orchestra(load_part(folder, "voices"))
        self._device = device
        self._mount = mount_starter(self.director)
        self.adapter = shipped_adapter(self._mount)
        self.tapping = partial(tap_director, self.director)

    @property
    def mount(self) -> Mount:
        return self._mount

    def recipe_for(self, styles: Sequence[Style]) -> Recipe:
        if is_shown(self, *styles):
            return replace(self.recipe, quick_steps=_PICTURE_STEPS)
        return self.recipe

    def encode(self, audio: Audio, sheet: LeadSheet | None = None) -> Transcription:
        sheet = sheet or hear(audio)
        if not (sheet.has_notes or sheet.drums):
            raise MSTError(
                "No notes or drums were heard in the audio; choose a recording of music."
            )
        wave = mono(audio, RATE_HZ)
        frames = max(TRAIT_FRAMES, (len(wave) // HOP // STRIDE + 2) * STRIDE)
        rolls, timing = encode(sheet, fit_length(wave, (frames - 1) * HOP))
        latent, words = pack(Sheet(*(rows[None] for rows in rolls))), _describe(rolls)
        return Transcription(
            audio, latent, sheet.tuning, words, timing=timing, sheet=sheet, notes=self._notes
        )

    def decode(self, latent: Tensor, source: Transcription) -> Audio:
        return self.play(latent, source).audio

    def play(self, latent: Tensor, source: Transcription, stems: bool = False) -> Played:
        sheet, duration_s = _sheet(latent), source.audio.duration_s
        performance = Performance(self._orchestra, sheet, source.timing, source.sheet.melody)
        tracks = performance.tracks(sheet.played[-1], duration_s)
        mix, parts = play_tracks(self._orchestra, tracks, source.tuning, performance.rooms, stems)
        samples = round(duration_s * SYNTH_RATE_HZ) + 1
        audio = Audio(mix[:, :samples], SYNTH_RATE_HZ)
        gain = dynamics_gain(audio, source.audio)
        audio.waveform.mul_(gain)
        parts = {part: wave[:, :samples].mul_(gain) for part, wave in parts.items()}
        return Played(audio, parts, _with_dynamics(tracks, gain))

    def describe(self, latent: Tensor) -> str:
        """The instruments that `latent` starts with."""
        return _describe(_sheet(latent))

    def remarks(self, edited: Tensor, styles: Sequence[Style]) -> list[str]:
        """An adapter's reading of a picture has no words, but the band that it chose has."""
        if len(styles) == 1 and styles[0].picture:
            return [f"It is played on: {self.describe(edited)}."]
        return []

    def listener(
        self, source: Transcription, is_exact: bool, whole: bool, on_step: Callable[[], None]
    ) -> Listener:
        target = Frames(chromagram(mono(source.audio, RATE_HZ), source.tuning), CHROMA_RATE_HZ)
        note = "No gradient passes through this backbone's decoder, so fast guidance was used."
        levels = partial(_levels, self._orchestra, source.timing, source.sheet.melody)

        def hear_all(latent: Tensor) -> Iterable[Frames]:
            rows, hear_rows = levels(latent)
            return hear_rows(latent[:, rows])

        return Listener(hear_all, target, note * is_exact, partial(LevelGuide, levels, target))

    def condition(self, style: Style, source: Encoded) -> Condition:
        sentences, picture = cue(self, style)
        return Condition([(self.tokens(text), share) for text, share in sentences], picture)

    def tokens(self, text: str) -> Tensor:
        """(1, tokens, width), with no tokens for no words."""
        tokens = embed_tokens([text])[0] if text else torch.zeros(1, 0, TEXT_WIDTH)
        return tokens.to(self._device)

    def run(self, source: Encoded, conditions: Mapping[str, Condition], loop: EditLoop) -> Tensor:
        return loop(
            {
                name: seeing(picture, partial(self._velocity, prompts))
                for name, (prompts, picture) in conditions.items()
            }
        )

    def _velocity(self, prompts: Prompts, x: Tensor, sigma: float) -> Tensor:
        return denoise(self._band, self.director, x, sigma, prompts).sub_(x).div_(-sigma)


def load_starter(folder: str | Path | None = None, device: str | torch.device = "cpu") -> Starter:
    """The shipped starter, or the one that `mst train starter` left in `folder`."""
    path = SHIPPED if folder is None else Path(folder).resolve()
    written = tuple(file.stat().st_mtime_ns for file in sorted(path.glob("*.safetensors")))
    return _cached(path, torch.device(device), written)


def describe_instruments(audio: Audio) -> str:
    """What the starter hears playing in the loudest half minute, for backbones that cannot tell."""
    parts = audio.waveform.split(30 * audio.sample_rate, dim=-1)
    loudest = Audio(max(parts, key=lambda part: float(part.norm())), audio.sample_rate)
    try:
        return load_starter().encode(loudest).description
    except MSTError:  # no notes or drums
        return "ambient sound"


@lru_cache(maxsize=2)
def _cached(folder: Path, device: torch.device, written: tuple[int, ...]) -> Starter:
    with torch.random.fork_rng(devices=[]):  # building layers draws from the caller's generator
        return Starter(folder, device)


def part_path(folder: Path, part: str) -> Path:
    return folder / f"{part}.safetensors"


def save_part(tensors: Mapping[str, Tensor], folder: Path, part: str) -> None:
    save_weights(tensors, part_path(folder, part), kind=f"starter {part}", version=WEIGHTS_VERSION)


def load_part(folder: Path, part: str) -> dict[str, Tensor]:
    return load_weights(part_path(folder, part), kind=f"starter {part}", version=WEIGHTS_VERSION)


def load_network[Net: nn.Module](network: Net, folder: Path, part: str) -> Net:
    network.load_state_dict(load_part(folder, part))
    return network.eval().requires_grad_(False)


def _levels(
    orchestra: Orchestra, timing: Tensor, melody: Sequence[Note], latent: Tensor
) -> tuple[slice, Hear]:
    """The rows of the played levels, and the chroma of this latent's notes at other levels."""
    with torch.inference_mode(False):  # autograd keeps what is made here
        performance = Performance(orchestra, _sheet(latent.detach()), timing, melody)
        predict = chroma_predictor(orchestra, performance)
    return LEVEL_ROWS, lambda levels: [Frames(predict(levels[0].cpu()), FRAME_RATE_HZ)]


def _with_dynamics(tracks: Sequence[Track], gain: Tensor) -> tuple[Track, ...]:
    """`tracks` at the levels that they have under `gain`, (samples,), with none of them above 1."""
    gains = gain.numpy()

    def level(note: Note) -> float:
        times_s = note.start_s, (note.start_s + note.end_s) / 2
        own = max(gains[min(int(time_s * SYNTH_RATE_HZ), len(gains) - 1)] for time_s in times_s)
        return note.level * math.sqrt(own) * bool(own > _INAUDIBLE)

    levels = [[level(note) for note in track.notes] for track in tracks]
    loudest = max([1.0, *map(max, levels)])
    scaled = [
        track._replace(
            notes=tuple(
                n._replace(level=x / loudest) for n, x in zip(track.notes, own, strict=True) if x
            )
        )
        for track, own in zip(tracks, levels, strict=True)
    ]
    return tuple(track for track in scaled if track.notes)


def _sheet(latent: Tensor) -> Sheet:
    """Unbatched and on the CPU, where summing over notes gives the same result every time."""
    return Sheet(*(rows[0] for rows in unpack(latent.cpu())))


def _describe(sheet: Sheet) -> str:
    """The instruments of the parts that play, in words."""
    chosen = {
        t: TRAITS[t][int(weights.argmax())] for t, weights in by_trait(sheet.traits[:, 0]).items()
    }
    rolls = zip(PARTS, (sheet.notes[2], *sheet.played[1:3]), strict=True)
    heard = [chosen[part] for part, roll in rolls if (roll > 0.5).any()]
    return ", ".join([*dict.fromkeys(heard), "no drums" if chosen["groove"] == "none" else "drums"])
