"""A recording in words and figures."""

from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from ..audio.conform import mono
from ..audio.limits import require_audio
from ..types import Audio
from .chroma import chromagram
from .clap import embed_audio, embed_texts
from .key import estimate_key
from .rhythm import beats_per_bar, onset_strength, tempo_bpm, track_beats
from .spectrum import RATE_HZ, tuning_semitones

_INSTRUMENTS = (
    "piano", "electric piano", "organ", "acoustic guitar", "electric guitar", "bass", "drums",
    "strings", "violin", "harp", "trumpet", "brass", "saxophone", "flute", "clarinet", "accordion",
    "synthesizer", "bells", "vibraphone", "vocals", "choir",
)  # fmt: skip
# A bare genre name tells CLAP little, so each is heard together with its typical sound.
_GENRES = {
    "blues": "a slow shuffle with harmonica and bent guitar notes",
    "classical": "an orchestra or a pianist in a concert hall",
    "electronic": "synthesizers over a programmed club beat",
    "folk": "a singer with a strummed acoustic guitar",
    "jazz": "a swinging combo with walking bass",
    "metal": "distorted guitar riffs and fast loud drums",
    "pop": "a catchy produced song with a singer",
    "rock": "a band with electric guitars, bass and drums",
    "ambient": "slow drones and pads with no beat",
    "cinematic": "an epic film score with big drums",
    "country": "twangy guitar, banjo and fiddle",
    "hip hop": "rapping over a heavy beat",
    "Latin": "salsa with congas and horns",
    "R&B": "soulful singing over a smooth groove",
    "reggae": "offbeat guitar chops and deep bass",
    "world": "traditional ethnic instruments and hand drums",
}
_MOODS = (
    "happy",
    "sad",
    "calm",
    "energetic",
    "dark",
    "dramatic",
    "playful",
    "mysterious",
    "aggressive",
)
_WORDINGS = {
    "instruments": {
        name: (name, f"the sound of {name}", f"music played on {name}") for name in _INSTRUMENTS
    },
    "style": {
        name: (f"{name} music", f"{name}: {sound}", sound) for name, sound in _GENRES.items()
    },
    "mood": {name: (name, f"{name} music", f"the mood is {name}") for name in _MOODS},
}
_MAX_BPM = 180  # anything faster is more likely the eighths


@dataclass(frozen=True)
class Description:
    """A field is None where the recording is silent, or has too few beats to tell."""

    tempo_bpm: float | None = None
    key: str | None = None
    time_signature: str | None = None
    instruments: tuple[str, ...] = ()
    style: str | None = None
    mood: str | None = None
    prompt: str = "silence"


def describe_audio(audio: Audio) -> Description:
    """Tempo, key and metre are measured; instruments, style and mood are CLAP's best guesses."""
    require_audio(audio, "The audio")
    wave = mono(audio, RATE_HZ)
    if not wave.any():
        return Description()
    beats = track_beats(onset_strength(wave))
    if len(beats) >= 4 and tempo_bpm(beats) > _MAX_BPM:
        beats = beats[::2]
    tempo = round(tempo_bpm(beats), 1) if len(beats) >= 4 else None
    metre = f"{beats_per_bar(wave, beats)}/4" if len(beats) >= 12 else None
    key = estimate_key(chromagram(wave, tuning_semitones(wave)))
    heard = embed_audio(audio)
    instruments, (style, *_), (mood, *_) = (_best(heard, field) for field in _WORDINGS)
    words = [f"{mood} {style} music with {' and '.join(instruments)}", f"in {key}"]
    prompt = ", ".join([*words, f"{tempo:.0f} bpm"] if tempo else words)
    return Description(tempo, key, metre, instruments, style, mood, prompt)


def _best(heard: Tensor, field: str) -> tuple[str, ...]:
    """The likeliest label, and up to two that are nearly as likely."""
    fits, order = (_embedded(field) @ heard).topk(3)
    return tuple(list(_WORDINGS[field])[index] for index in order[fits > fits[0] - 0.04])


@cache
def _embedded(field: str) -> Tensor:
    return torch.stack([embed_texts(texts).mean(dim=0) for texts in _WORDINGS[field].values()])
