"""From music to a visual brief: the one function that the node and the command line call."""

from collections import Counter
from dataclasses import dataclass, replace

from ..audio.limits import require_audio
from ..errors import MSTError
from ..types import Audio, OnStep
from .catalogue import Catalogue
from .listening import NoMusic, listen
from .merge import after, assemble, distill, room_after
from .phrases import content, fitting, is_literal, phrases_of
from .request import (
    BALANCED,
    BRIEF_OPTIONS,
    CLIP_TOKENS,
    DIMENSIONS,
    Drafts,
    Feel,
    Request,
    Writer,
)
from .sections import find_sections
from .tokens import count_tokens

_MARKS = 2  # the tokens that start and end a prompt
_FOR_MOOD = 8  # the tokens that a subject must leave, or the music would have no say
_UNWANTED = ("musical instruments", "sheet music", "musical notes", "text", "watermark")


@dataclass(frozen=True)
class Brief:
    """Each dimension fits in 50 of CLIP's tokens, unless the subject alone is longer."""

    color: str
    lighting: str
    iconography: str
    composition: str
    textures: str
    prompt: str
    negative: str  # for an image model's negative prompt
    scene: str  # the subject, or the iconography's first phrase
    music: str  # what the writer was told
    feel: Feel
    writer: str
    drafts: dict[str, Drafts]  # each dimension before merging
    failed: tuple[str, ...] = ()  # the dimensions that the catalogue had to write instead
    notes: tuple[str, ...] = ()  # sentences, which say so too
    span_s: tuple[float, float] | None = None  # of a section

    def as_dict(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in (*DIMENSIONS, "prompt")}

    def __str__(self) -> str:
        """The first line is the prompt."""
        feel = ", ".join(f"{name} {value:.2f}" for name, value in self.feel._asdict().items())
        lines = [self.prompt, *(f"{name}: {getattr(self, name)}" for name in DIMENSIONS)]
        if self.span_s:
            lines.append("section: {:g} to {:g} s".format(*self.span_s))
        lines += [f"music: {self.music}", f"feeling: {feel}", f"written by: {self.writer}"]
        return "\n".join([*lines, *self.notes])


def write_brief(
    audio: Audio | None = None,
    caption: str = "",
    *,
    subject: str = "",
    seed: int = 0,
    max_tokens: int = CLIP_TOKENS,
    writer: Writer | None = None,
    on_step: OnStep = lambda done, total: None,
) -> Brief:
    """A picture in words, from a recording, a caption or both (MusePainter, appendix B.2).

    `subject` opens the prompt word for word. `writer` is from `load_writer`.
    """
    require_settings(subject, seed, max_tokens)
    request = Request(listen(audio, caption), subject.strip(), seed)
    return compose(request, writer or Catalogue(), max_tokens, on_step)


def write_briefs(
    audio: Audio | None,
    sections: int,
    caption: str = "",
    *,
    subject: str = "",
    seed: int = 0,
    max_tokens: int = CLIP_TOKENS,
    writer: Writer | None = None,
    on_step: OnStep = lambda done, total: None,
) -> list[Brief]:
    """`write_brief` for each of a song's `sections`, but for any that holds no music."""
    require_settings(subject, seed, max_tokens, sections)
    writer = writer or Catalogue()
    if sections == 1:
        whole = Request(listen(audio, caption), subject.strip(), seed)
        return [compose(whole, writer, max_tokens, on_step)]
    if audio is None:
        raise MSTError("A caption has no sections; give a recording too, or leave sections at 1.")
    require_audio(audio, "The audio")
    heard, skipped = {}, []
    for done, span_s in enumerate(find_sections(audio, sections)):
        on_step(done, 2 * sections)
        start, end = (round(time_s * audio.sample_rate) for time_s in span_s)
        try:
            heard[span_s] = listen(Audio(audio.waveform[:, start:end], audio.sample_rate), caption)
        except NoMusic:
            if done + 1 == sections and not heard:
                raise
            skipped.append("There is no music to paint from {:g} to {:g} s.".format(*span_s))
    # One genre gives one medium, so that the pictures belong together.
    ((style, _),) = Counter(music.style for music in heard.values()).most_common(1)
    briefs: list[Brief] = []
    for done, (span_s, music) in enumerate(heard.items(), start=sections):
        shown = tuple(brief.scene for brief in briefs)
        request = Request(music._replace(style=style), subject.strip(), seed, shown)
        brief = compose(request, writer, max_tokens, lambda *_, n=done: on_step(n, 2 * sections))
        briefs.append(replace(brief, span_s=span_s))
    return [replace(briefs[0], notes=(*briefs[0].notes, *skipped)), *briefs[1:]]


def require_settings(subject: str, seed: int, max_tokens: int, sections: int = 1) -> None:
    """The checks that need no large model."""
    for name, value in {"seed": seed, "max_tokens": max_tokens, "sections": sections}.items():
        BRIEF_OPTIONS[name].require(name, value)
    if subject and (needed := count_tokens(subject) + _MARKS + _FOR_MOOD) > max_tokens:
        raise MSTError(
            f"The subject and a mood may take {needed} tokens, but max_tokens is {max_tokens}; "
            "shorten the subject, or raise max_tokens."
        )


def compose(
    request: Request,
    writer: Writer,
    max_tokens: int = CLIP_TOKENS,
    on_step: OnStep = lambda done, total: None,
) -> Brief:
    """Write a brief's five dimensions. The iconography comes first, and the rest describe it."""
    subject = scene = request.subject
    parts, drafts, failed = {}, {}, []
    for done, name in enumerate(sorted(DIMENSIONS, key=lambda name: name != "iconography")):
        on_step(done, len(DIMENSIONS))
        written = _usable(writer.draft(request, name, scene), subject)
        if not any(written.values()):
            failed.append(name)
            written = _usable(Catalogue().draft(request, name, scene), subject)
        drafts[name] = {length: ", ".join(phrases) for length, phrases in written.items()}
        parts[name] = distill(written)
        scene = scene or parts[name][0]
    texts = {name: ", ".join(phrases) for name, phrases in parts.items()}
    shown = fitting(parts["iconography"], room_after(subject, BALANCED))
    texts["iconography"] = after(subject, shown)
    notes = request.music.notes
    if failed:
        listed = ", ".join(failed)
        notes += (f"{writer.name} wrote nothing usable for {listed}; the catalogue filled in.",)
    return Brief(
        **texts,
        prompt=assemble(subject, parts, max_tokens - _MARKS),
        negative="watermark" if is_literal(subject) else ", ".join(_UNWANTED),
        scene=scene,
        music=request.music.words,
        feel=request.music.feel,
        writer=writer.name,
        drafts=drafts,
        failed=tuple(failed),
        notes=notes,
        span_s=None,
    )


def _usable(drafts: Drafts, subject: str) -> dict[int, list[str]]:
    """Each draft cut to its length, without the phrases that only say the subject again."""
    said = content(subject)
    return {
        length: fitting((phrase for phrase in phrases_of(text) if content(phrase) - said), length)
        for length, text in drafts.items()
    }
