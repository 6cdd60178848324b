"""An item's genre and words, and who is to be credited with them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..audio.read import read_audio
from ..features.language import LANGUAGE_MODEL, LanguageModel, load_language_model
from .captions import MAX_CAPTION, classify, structure, structure_by_model, tidy
from .item import Item, known_genre
from .journal import Journal
from .settings import BuildSettings
from .survey import Unusable


@dataclass(frozen=True)
class Labels:
    """The fields of the same names in a Triplet."""

    text: str
    genre: str
    caption: str
    caption_by: str
    genre_by: str


class Labeller:
    """Gives items their genre and caption. A model is loaded only if the journal lacks its answer."""

    def __init__(self, settings: BuildSettings, journal: Journal) -> None:
        self._settings, self._journal = settings, journal
        self._who = [settings.llm or LANGUAGE_MODEL, settings.llm_server]
        self._rewrites = (
            settings.rewrite or ("model" if settings.llm_server else "rules")
        ) == "model"
        self.refused_rewrites: set[str] = set()

    def needs_model(self, item: Item) -> bool:
        has_caption = 0 < len(tidy(item.caption)) <= MAX_CAPTION
        return has_caption and (self._rewrites or not self._trusts(item))

    def from_caption(self, item: Item) -> Labels | None:
        """An item's labels from its caption, or None if it has none."""
        caption = tidy(item.caption)
        if not caption:
            return None
        if len(caption) > MAX_CAPTION:
            raise Unusable(
                "long caption",
                f"It has {len(caption):,} characters, over the limit of {MAX_CAPTION:,}; is it lyrics?",
            )
        genre, by = (item.genre, item.by) if self._trusts(item) else self._classify(caption)
        return Labels(self._rewrite(caption), genre, caption, item.by, by)

    def from_sound(self, item: Item, clip: Path, tag: str) -> Labels:
        """A description of the stored `clip`, in which a stated genre replaces the one heard."""
        from ..features.clap import CLAP_MODEL
        from ..features.describe import describe_audio

        def listen() -> tuple[str, str | None]:
            description = describe_audio(read_audio(clip))
            return description.prompt, description.style

        prompt, heard = self._journal.recall(["describe", clip.name], listen)
        by_clap = f"model: {CLAP_MODEL}"
        choices = ((item.genre, item.by), (known_genre(tag), "tag"), (heard, by_clap))
        if not any(genre for genre, _ in choices):
            raise Unusable("no genre", "None could be heard in it; give it a caption or a genre.")
        genre, by = next(choice for choice in choices if choice[0])
        caption = prompt.replace(f"{heard} music", f"{genre} music", 1)
        return Labels(structure(caption), genre, caption, by_clap, by)

    @cached_property
    def _model(self) -> LanguageModel:
        chosen = self._settings
        return load_language_model(chosen.llm, server=chosen.llm_server, device=chosen.device)

    def _trusts(self, item: Item) -> bool:
        return bool(item.genre) and not self._settings.reclassify

    def _classify(self, caption: str) -> tuple[str, str]:
        (first, second), name = self._journal.recall(
            ["genre", self._who, caption],
            lambda: (classify(caption, self._model), self._model.name),
        )
        if first is None or first != second:
            raise Unusable(
                "unclear genre",
                f"Its caption was read as {first or 'no genre'}, then as {second or 'no genre'}; "
                "state the genre.",
            )
        return first, f"model: {name}"

    def _rewrite(self, caption: str) -> str:
        if self._rewrites:
            key = ["rewrite", self._who, caption]
            if text := self._journal.recall(key, lambda: structure_by_model(caption, self._model)):
                return text
            self.refused_rewrites.add(caption)
        return structure(caption)
