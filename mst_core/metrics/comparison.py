"""The scores of one pair, whole and by section."""

from dataclasses import dataclass, field

from ..cache import audio_digest
from ..types import Audio, Frames, Score, Style
from .likeness import NEAR_COPY
from .wording import score_lines, scores_as_dict

USUAL_SECTIONS = 12


@dataclass(frozen=True)
class SectionScores:
    """A stretch of the piece, with its own tune kept, style gained, melody kept and rhythm kept."""

    start_s: float
    end_s: float
    scores: dict[str, Score]

    def as_dict(self) -> dict[str, float | None]:
        values = {name: score.value for name, score in self.scores.items()}
        return {"start_s": self.start_s, "end_s": self.end_s, **values}


@dataclass(frozen=True)
class Comparison:
    scores: dict[str, Score]
    source_chroma: Frames
    result_chroma: Frames
    sections: tuple[SectionScores, ...] = ()
    style: Style = field(default_factory=Style)  # what `style_gained` listened for
    changed_s: tuple[float, float] | None = None  # if only a region differs from the source
    _digests: tuple[str, ...] = field(default=(), repr=False)

    @property
    def near_copy(self) -> bool:
        return not self.changed_s and (self.scores["copy_likeness"].value or 0.0) > NEAR_COPY

    @property
    def main_scores(self) -> tuple[str, str]:
        """The names of what was kept and what was gained. Chroma stands in where no tune is."""
        tune = self.scores.get("tune_kept")
        return "tune_kept" if tune and tune.value is not None else "melody_kept", "style_gained"

    def is_of(self, source: Audio, result: Audio) -> bool:
        """Whether these are the two recordings that were scored."""
        return self._digests == (audio_digest(source), audio_digest(result))

    def as_dict(self) -> dict[str, object]:
        """For JSON: `scores_as_dict`, then the sections."""
        return {
            **scores_as_dict(self.scores),
            "near_copy": self.near_copy,
            "sections": [section.as_dict() for section in self.sections],
        }

    def __str__(self) -> str:
        lines = score_lines(self.scores)
        lines += filter(None, map(self._by_section, self.main_scores))
        if self.changed_s:
            lines.append("Only {:.1f} to {:.1f} s differs from the source.".format(*self.changed_s))
            lines.append("Tune kept is of that part, and the other scores are of the whole.")
        if self.near_copy:
            lines.append(
                "The result is a near copy of the source: raise strength, or choose a more distant style."
            )
        return "\n".join(lines)

    def _by_section(self, name: str) -> str:
        """One line: every section's value or, if they are many, the two extremes."""
        values = [(section.scores[name].value, section.start_s) for section in self.sections]
        known = [(value, round(start_s)) for value, start_s in values if value is not None]
        if len(values) < 2 or not known:
            return ""
        if len(values) <= USUAL_SECTIONS:
            text = " ".join("-" if value is None else f"{value:.2f}" for value, _ in values)
        else:
            ends = min(known), max(known)
            text = " to ".join(f"{value:.2f} (at {s // 60}:{s % 60:02})" for value, s in ends)
        return f"{name.replace('_', ' ')}, every {self.sections[0].end_s:.0f} s: {text}"
