"""What a writer of visual briefs is asked, and how it answers (MusePainter, appendix B.2)."""

from typing import NamedTuple, Protocol

from ..settings import Option
from ..types import MAX_SEED

DIMENSIONS = ("color", "lighting", "iconography", "composition", "textures")
FACTUAL, BALANCED, EXPRESSIVE = LENGTHS = (20, 50, 70)  # in CLIP's tokens
CLIP_TOKENS = 77  # with the two that mark the start and the end
BRIEF_OPTIONS = {
    "subject": Option(str, "what to show, kept word for word; the music sets its mood", ""),
    "caption": Option(str, "the music in English words, with the audio or in its place", ""),
    "seed": Option(int, "another seed gives another scene", 0, (0, MAX_SEED)),
    "sections": Option(
        int, "cut the song where it changes most, with a prompt for each", 1, (1, 32)
    ),
    "max_tokens": Option(int, "the prompt's length; Flux takes more", CLIP_TOKENS, (20, 512)),
}
TAKES = 8  # seeds in a row that give different scenes

Drafts = dict[int, str]  # by length


class Feel(NamedTuple):
    """Each from 0 to 1: gloomy to joyful, still to wild, and a dull to a brilliant tone."""

    valence: float
    energy: float
    brightness: float


class Music(NamedTuple):
    """What is known of a piece. `fits` says how well it suits each of the catalogue's motifs."""

    words: str
    feel: Feel
    fits: tuple[float, ...]
    style: str | None = None
    instruments: tuple[str, ...] = ()
    time_signature: str | None = None
    notes: tuple[str, ...] = ()


class Request(NamedTuple):
    """`subject` is the user's, and `avoid` holds the scenes of a song's earlier sections."""

    music: Music
    subject: str = ""
    seed: int = 0
    avoid: tuple[str, ...] = ()


class Writer(Protocol):
    @property
    def name(self) -> str:
        """What a brief is credited to."""

    def draft(self, request: Request, dimension: str, scene: str) -> Drafts:
        """One of `DIMENSIONS`. `scene` is the subject, or else the iconography once it is written."""
