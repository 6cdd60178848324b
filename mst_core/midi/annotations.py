"""The chord symbols, sections, sung syllables and key that a MIDI file names."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

import numpy as np

from ..chords import PITCH_CLASSES, pitch_class, plain_symbol
from ..errors import MSTError
from ..leadsheet import Chord, Note, Section
from .events import TEXT_KINDS, Text

_SECTION = re.compile(
    r"(?i)section (?P<label>\S+)|(?P<name>intro|verse|(pre.?)?chorus|refrain|bridge|break\w*|hook"
    r"|build\S*|drop|solo|interlude|head|fill|outro|coda|end\w*|fine)\b.*"
)
_MAJOR = np.array([0, 2, 4, 5, 7, 9, 11])


def chord_texts(texts: Sequence[Text]) -> list[Text]:
    """The events that are chord symbols: text events, or else markers, lyrics or cue points.

    Sung words such as "A" or "Go" read as chords too, so a kind of event counts only if most of
    its events do. A symbol in square brackets always counts.
    """
    for kind in TEXT_KINDS:
        own = [t for t in texts if t.kind == kind and not _SECTION.fullmatch(t.text)]
        chords = [text for text in own if _symbol(text.text)]
        words = [text for text in own if text.time_s > 0]
        if kind == "marker" and _are_rehearsal_letters([text.text for text in chords]):
            continue
        if chords and len(chords) >= 0.6 * len(words):
            return chords
    bracketed = [(text, re.search(r"\[([A-GN][^]]*)\]", text.text)) for text in texts]
    return [t._replace(text=found[1]) for t, found in bracketed if found and _symbol(found[1])]


def mistyped_chord(texts: Sequence[Text], chords: Sequence[Text]) -> Text | None:
    """The first single word among the chord symbols that is neither a chord nor a section."""
    kind = chords[0].kind if chords else "text"
    for text in texts:
        is_word = text.kind == kind and re.fullmatch(r"[A-Ha-h]\S{0,11}", text.text)
        if is_word and not _symbol(text.text) and not _SECTION.fullmatch(text.text):
            return text
    return None


def read_chords(symbols: Sequence[Text], duration_s: float) -> tuple[Chord, ...]:
    """Read the chord symbols of `chord_texts`, each lasting until the next."""
    ends_s = [*(text.time_s for text in symbols[1:]), duration_s]
    return tuple(
        Chord(text.time_s, min(end_s, duration_s), symbol)
        for text, end_s in zip(symbols, ends_s, strict=False)
        if text.time_s < min(end_s, duration_s) and (symbol := _symbol(text.text))
    )


def syllable_times(texts: Sequence[Text], chords: Sequence[Text]) -> np.ndarray:
    """When words are sung. Karaoke files keep them as lyrics, or as text events after "@" headers."""
    is_karaoke = any(text.text.startswith("@") for text in texts)
    kinds = {"lyrics", "text" if is_karaoke else "lyrics"} - {text.kind for text in chords[:1]}
    return np.unique([t.time_s for t in texts if t.kind in kinds and not t.text.startswith("@")])


def read_sections(
    texts: Sequence[Text],
    chords: Sequence[Text],
    pitched: Sequence[Note],
    drums: Sequence[Note],
    duration_s: float,
) -> tuple[Section, ...]:
    """A section for each marker that names one. Its level is that of the notes that start in it."""
    letters: dict[str, str] = {}
    starts: dict[float, str] = {}
    taken = set(chords)
    for text in texts:
        if text.kind != "marker" or text in taken or text.time_s >= duration_s:
            continue
        if (found := _SECTION.fullmatch(text.text)) and found["label"]:
            starts[text.time_s] = found["label"]
        elif found or re.fullmatch(r"[A-Z]\d?", text.text):
            name = found["name"].lower() if found else text.text[0]
            starts[text.time_s] = letters.setdefault(name, ascii_uppercase[len(letters) % 26])
    if not starts:
        return ()
    edges_s = np.array([*starts, duration_s])

    def energy(notes: Sequence[Note]) -> np.ndarray:
        weights = [note.level**4 * min(note.end_s - note.start_s, 1) for note in notes]
        return np.histogram([note.start_s + 0.03 for note in notes], edges_s, weights=weights)[0]

    of_notes, of_drums = energy(pitched), energy(drums)
    power = (of_notes + of_drums) / np.diff(edges_s) + 1e-12
    levels_db = (10 * np.log10(power / power.max())).clip(min=-60).round(1)
    columns = edges_s[:-1], edges_s[1:], np.array([*starts.values()]), levels_db
    rows = zip(*(c.tolist() for c in (*columns, of_notes > 0, of_drums > 0)), strict=True)
    return tuple(Section(*row) for row in rows)


def key_name(signature: str) -> str:
    """ "F# minor" for mido's "F#m"."""
    tonic = signature.removesuffix("m")
    return f"{PITCH_CLASSES[pitch_class(tonic)]} {'major' if tonic == signature else 'minor'}"


def fits_key(notes: Sequence[Note], key: str) -> bool:
    """Whether the notes bear a key signature out. Many programs write C major for any piece."""
    time_s = np.bincount(
        [note.pitch % 12 for note in notes], [min(n.end_s - n.start_s, 2) for n in notes], 12
    )
    tonic, mode = key.split()
    if mode == "minor":  # no program writes that unasked, but the piece may have been transposed
        return time_s[(pitch_class(tonic) + 3 + _MAJOR) % 12].sum() >= 0.75 * time_s.sum()
    degrees = np.roll(time_s, -pitch_class(tonic))
    in_scale = [degrees[(_MAJOR + shift) % 12].sum() for shift in range(12)]
    # The relative minor has the same signature, but dwells on the sixth degree and not the fifth.
    return in_scale[0] >= 0.98 * max(in_scale) and degrees[7] >= degrees[9]


def _symbol(text: str) -> str | None:
    try:
        return plain_symbol(text.strip("[]"))
    except MSTError:
        return None


def _are_rehearsal_letters(names: list[str]) -> bool:
    letters = "".join(dict.fromkeys(name.rstrip("1234") for name in names))
    return ascii_uppercase.startswith(letters)
