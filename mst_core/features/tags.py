"""Instruments, genre and energy as CLAP hears them. The wordings are model-labelled.

Each wording with each excerpt of the recording is one reading.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from .agreement import Answer, agree
from .clap import embed_wordings
from .genres import GENRES

_INSTRUMENTS = (
    "piano", "electric piano", "pipe organ", "acoustic guitar", "electric guitar",
    "distorted guitar", "bass guitar", "strings", "violin", "cello", "harp", "trumpet", "brass",
    "saxophone", "flute", "clarinet", "accordion", "harmonica", "banjo", "synthesizer",
    "music box", "glockenspiel", "vibraphone", "marimba", "choir",
)  # fmt: skip
# For each genre, how it sounds and what usually leads it.
_GENRES = {
    "blues": ("twelve-bar blues with guitar and harmonica", "harmonica, electric guitar"),
    "classical": ("a classical sonata", "piano, strings, violin, cello, pipe organ, harp, choir"),
    "electronic": ("electronic dance music with synthesizers", "synthesizer"),
    "folk": ("a folk tune on acoustic guitar", "acoustic guitar, accordion, violin, flute, harp"),
    "jazz": ("a swinging jazz combo with walking bass", "saxophone, trumpet, piano, vibraphone"),
    "metal": ("heavy metal with distorted guitars", "distorted guitar"),
    "pop": ("a catchy pop song", "piano, synthesizer, electric piano, acoustic guitar"),
    "rock": ("a rock band with electric guitar and drums", "electric guitar, distorted guitar"),
    "ambient": ("an ambient drone with synth pads", "synthesizer, piano"),
    "cinematic": ("an epic orchestral film score", "strings, brass, choir"),
    "country": ("a bluegrass banjo breakdown", "banjo, acoustic guitar"),
    "hip hop": ("a hip hop beat", "synthesizer, bass guitar"),
    "Latin": ("salsa with latin percussion", "trumpet, acoustic guitar, marimba"),
    "R&B": ("a soul song with a smooth groove", "electric piano, bass guitar"),
    "reggae": ("reggae with offbeat guitar", "bass guitar, electric guitar"),
    "world": ("traditional ethnic music", "marimba, flute, harp"),
}
_NOT_MUSIC = ("white noise", "rain and wind", "a person speaking", "a steady test tone")
_SHARPNESS = 30  # turns cosines into logits
_NEARLY = 0.02  # a second instrument whose cosine is this close to the best one's is named too
_SURELY = 0.15  # how much better than any music `_NOT_MUSIC` must fit
_STYLE_ENOUGH, _INSTRUMENTS_ENOUGH = 0.4, 0.29


class _Question(NamedTuple):
    """The answer is yes where the `yes` wordings fit better than the `no` ones by `lead`."""

    yes: tuple[str, ...]
    no: tuple[str, ...]
    lead: float


_DRUMS = _Question(
    ("music with a drum beat", "a drum beat with music", "a band with a drummer"),
    ("a solo instrument", "a melody", "soft sustained chords"),
    0.0,
)
_SINGING = _Question(
    ("a song with a singer", "a man singing a song", "a woman singing a song"),
    ("instrumental music", "an instrumental track", "a melody played on instruments"),
    -0.07,
)
_ENERGY = _Question(
    ("energetic music", "fast, loud, intense music", "lively upbeat music"),
    ("calm music", "slow, soft, gentle music", "quiet relaxing music"),
    0.09,
)


class Tags(NamedTuple):
    instruments: Answer[tuple[str, ...]]  # the agreement is that on the first
    style: Answer[str]
    is_energetic: Answer[bool]
    is_music: bool


def read_tags(heard: Tensor) -> Tags:
    """Tag a recording from CLAP's embeddings of its excerpts, (excerpts, 512)."""
    played = heard @ _worded(_INSTRUMENTS, "{}", "the sound of {}", "music played on {}").mT
    played = played.flatten(0, 1)  # (readings, instruments)
    mean = played.mean(dim=0)
    clearest = agree(_INSTRUMENTS, _SHARPNESS * played, _INSTRUMENTS_ENOUGH)
    names = [_INSTRUMENTS[i] for i in mean.topk(2).indices if mean[i] > mean.max() - _NEARLY]
    extras = {"drums": _DRUMS, "vocals": _SINGING}
    names += [name for name, question in extras.items() if _ask(heard, question).value]

    named = _worded(GENRES, "{} music", "This is a {} song.", "the genre is {}")
    genres = torch.cat([named, _worded(tuple(_GENRES[genre][0] for genre in GENRES), "{}")])
    # A wording that is close to all the others is close to all music, and would win too often.
    fits = ((heard - 0.3 * genres.mean(dim=(0, 1))) @ genres.mT).flatten(0, 1)
    # CLAP is surer of instruments than of genres, so they count as evidence.
    leaders = [[_INSTRUMENTS.index(name) for name in _GENRES[g][1].split(", ")] for g in GENRES]
    support = torch.stack([mean[indices].max() for indices in leaders])

    music = max(mean.max(), (heard @ genres.mT).mean(dim=(0, 1)).max())
    other = (heard @ embed_wordings(_NOT_MUSIC).T).mean(dim=0).max()
    return Tags(
        Answer(tuple(names), clearest.agreement, clearest.enough),
        agree(GENRES, _SHARPNESS * (fits + 0.5 * support), _STYLE_ENOUGH),
        _ask(heard, _ENERGY),
        bool(music > other - _SURELY),
    )


def _ask(heard: Tensor, question: _Question) -> Answer[bool]:
    # The wordings are averaged first, as each pair would need a `lead` of its own.
    yes, no = (heard @ embed_wordings(texts).mean(dim=0) for texts in question[:2])
    return agree((True, False), _SHARPNESS * torch.stack([yes, no + question.lead], dim=1), 0.75)


def _worded(labels: tuple[str, ...], *templates: str) -> Tensor:
    """(templates, labels, 512)."""
    return torch.stack(
        [embed_wordings(tuple(map(template.format, labels))) for template in templates]
    )
