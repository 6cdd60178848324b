"""Choosing what writes a visual brief, and asking a language model for one."""

import json
from dataclasses import dataclass
from pathlib import Path

from ..errors import MSTError
from ..features.language import LanguageModel, load_language_model
from .catalogue import Catalogue
from .request import BALANCED, EXPRESSIVE, FACTUAL, TAKES, Drafts, Request, Writer

_MOST_CHARACTERS = 1_000  # of the music's words, so that a question fits a small model
_ASKED = {
    "iconography": "what the picture shows: one concrete scene, its main subject first",
    "color": "the picture's colours",
    "lighting": "the picture's lighting",
    "composition": "the picture's composition and viewpoint",
    "textures": "the picture's medium and textures",
}
_MANNERS = {
    FACTUAL: "Be factual and concise",
    BALANCED: "Balance facts with detail",
    EXPRESSIVE: "Be vivid and expressive",
}
# Decoding is greedy, so a seed has to change the question.
_SETTINGS = (
    "", "a landscape", "a city", "an interior", "the sea or the sky", "an animal", "a lone figure",
    "a dream",
)  # fmt: skip


def load_writer(
    llm: str | None = None,
    *,
    server: str | None = None,
    painter: str | Path | None = None,
    device: str | None = None,
) -> Writer:
    """A writer of briefs, by default the catalogue. With a `painter`, `llm` is its base model."""
    if painter is not None:
        from .painter import load_painter

        if server is not None:
            raise MSTError("A painter runs on this machine, so it cannot be used with a server.")
        return load_painter(Path(painter), llm, device)
    if not llm and server is None:
        return Catalogue()
    return ModelWriter(load_language_model(llm, server=server, device=device))


@dataclass(frozen=True)
class ModelWriter:
    """Asks three times for each dimension, as the paper does."""

    model: LanguageModel

    @property
    def name(self) -> str:
        return self.model.name

    def draft(self, request: Request, dimension: str, scene: str) -> Drafts:
        return {
            length: self.model.complete(_question(request, dimension, scene, length), 2 * length)
            for length in _MANNERS
        }


def _question(request: Request, dimension: str, scene: str, length: int) -> str:
    valence, energy, _ = request.music.feel
    lines = [
        "You are planning a picture that evokes a piece of music.",
        f"The music: {_quoted(request.music.words[:_MOST_CHARACTERS])}",
        f"From 0 to 10, its joy is {10 * valence:.0f} and its energy {10 * energy:.0f}.",
    ]
    if scene:
        lines.append(f"The picture shows {_quoted(scene)}. Keep that; the music sets its mood.")
    elif setting := _SETTINGS[request.seed % TAKES]:
        lines.append(f"Build the scene around {setting}.")
    if request.seed >= (1 if scene else TAKES):
        lines.append(f"This is version {request.seed}; make it unlike the obvious one.")
    if request.avoid and not scene:
        lines.append(f"It must differ from {', '.join(map(_quoted, request.avoid[-4:]))}.")
    lines += [
        "Show no instruments, musicians, sheet music or lettering, and do not mention the music.",
        f"Describe {_ASKED[dimension]}. {_MANNERS[length]}, in at most {length} tokens (about "
        f"{length * 7 // 10} words). Answer in English with phrases parted by commas, and no more.",
    ]
    return "\n".join(lines)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
