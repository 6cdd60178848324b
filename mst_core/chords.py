"""Chord symbols and keys: read as musicians type them, and written in one plain form."""

import re
from functools import lru_cache
from typing import NamedTuple

from .errors import MSTError
from .leadsheet import NO_CHORD

PITCH_CLASSES = ("C", "C#", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B")
MAX_BARS = 4_000  # an hour of fast waltz

_FIFTHS = "FCGDAEB"
_SCALE = (0, 2, 4, 5, 7, 9, 11)
_SIGNS = str.maketrans(
    {
        "\N{MUSIC SHARP SIGN}": "#",
        "\N{FULLWIDTH NUMBER SIGN}": "#",
        "\N{MUSIC FLAT SIGN}": "b",
        "\N{MUSIC NATURAL SIGN}": "",
        "\N{VARIATION SELECTOR-16}": "",
        **dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}\N{HYPHEN}", "-"),
        **dict.fromkeys("\N{INCREMENT}\N{WHITE UP-POINTING TRIANGLE}^", "Δ"),
        **dict.fromkeys("Ø\N{EMPTY SET}", "ø"),
        **dict.fromkeys("\N{MASCULINE ORDINAL INDICATOR}\N{RING ABOVE}", "°"),
        **dict(zip("¹²³⁴⁵⁶⁷⁹", "12345679", strict=True)),
    }
)
_NOTE = "[A-Ga-g][#bB]?"
_SYMBOL = re.compile(
    rf"(?P<root>{_NOTE}):?(?P<quality>.*?)(?:/(?P<bass>{_NOTE}|[#b]?[1-7]))?", re.ASCII
)
# Other ways to write a quality, which are replaced in this order. Only "M" depends on its case.
_SYNONYMS = (
    (r"M(?=\d)", "maj"),
    (r"(?i)^(minor|min|mi|-)", "m"),
    (r"(?i)major|maj|ma(?=\d)|j(?=7)", "maj"),
    (r"Δ(?=\d)", "maj"),
    (r"Δ", "maj7"),
    (r"(?i)^(m?ø|hdim)7?(?!\d)", "m7b5"),
    (r"(?i)^(m?ø|hdim)(9|11)", r"m\2b5"),
    (r"(?i)^(diminished|°|o(?!m))", "dim"),
    (r"(?i)^(augmented|\+)", "aug"),
    (r"(?i)^dom(?=\d)", ""),
    (r"(?i)^7?alt$", "7#5#9"),
    (r"(?i)^sus([24])\(b7(,9)?\)", r"7sus\1\2"),
    (r"(?i)6(/|add)9", "69"),
    (r"(?i)(?<=\d)(\+5?|aug)(?!\d)", "#5"),
    (r"\+(?=\d)", "#"),
    (r"-(?=\d)", "b"),
    (r"[(,](?=[249]|1[13])", "add"),
    (r"^m/(?=maj)", "m"),
    (r"^([24])$", r"sus\1"),
    (r"(?i)^\(?(no|omit)3\)?$", "5"),
    (r"(?i)\(?(no|omit)5\)?|[(),]", ""),
)
_QUALITY = re.compile(
    r"(?P<triad>m(?!aj)|dim|aug|5$)?(?P<major>maj)?(?P<top>69|6|7|9|11|13)?(?P<sus>sus[24]?)?"
    r"(?P<colours>(?:add[#b]?(?:[2469]|1[13])|b[569]|b13|#[459]|#11)*)"
)
_TRIADS = {"": (0, 4, 7), "m": (0, 3, 7), "dim": (0, 3, 6), "aug": (0, 4, 8), "5": (0, 7)}
_ADDED = {"6": (9,), "69": (9, 2), "7": (), "9": (2,), "11": (2, 5), "13": (2, 9)}


class ParsedChord(NamedTuple):
    """What a chord symbol means. Pitch classes count semitones from C."""

    symbol: str  # in plain form, with the letters that were typed
    root: int
    quality: str  # what follows the root in `symbol`: "", "m", "7", "maj7", "m7b5", "sus4", ...
    pitch_classes: tuple[int, ...]  # root, third, fifth, then the rest; without a foreign bass
    bass: int


@lru_cache(maxsize=1024)
def parse_chord(symbol: str) -> ParsedChord | None:
    """The meaning of a symbol such as F#m7, Bb/D, C:min or CΔ7, or None for "no chord"."""
    text = "".join(symbol.translate(_SIGNS).split())
    if text.upper().replace(".", "") in ("N", "NC", "N/C"):
        return None
    found = _SYMBOL.fullmatch(text) if len(text) < 40 else None
    if found and found["quality"] == "M":
        root_name = _note_name(found["root"])
        raise MSTError(
            f"The chord {symbol!r} could be major or minor; write {root_name} or {root_name}m."
        )
    read = _read_quality(found["quality"]) if found else None
    if found is None or read is None:
        raise MSTError(
            f"The chord {symbol[:30]!r} cannot be read; write chords like C, Am, F#m7 or Bb/D."
        )
    (quality, steps), root_name, bass_name = read, _note_name(found["root"]), found["bass"]
    root = pitch_class(root_name)
    if bass_name and bass_name[-1].isdigit():
        bass_name = _note_near(root + _degree(bass_name), _fifths(root_name) + 1)
    bass_name = _note_name(bass_name or root_name)
    bass = pitch_class(bass_name)
    plain = root_name + quality + (f"/{bass_name}" if bass != root else "")
    return ParsedChord(plain, root, quality, tuple((root + step) % 12 for step in steps), bass)


def plain_symbol(symbol: str) -> str:
    """`symbol` as it is shown and saved: "c:min7" and "C-7" are both "Cm7"."""
    chord = parse_chord(symbol)
    return chord.symbol if chord else NO_CHORD


def spell_chord(root: int, quality: str, key: str | None = None, bass: int | None = None) -> str:
    """The symbol of a chord in `key`: root 1 is Db in F minor and C# in A major."""
    signature = key_signature(key) if key else 0
    # A major chord outside the key is usually borrowed from the flat side, a minor one is not.
    is_minor = re.match("m(?!aj)|dim", quality) is not None
    root_name = _note_near(root, signature + (3 if is_minor else 0) + (key is None))
    slash = "" if bass is None else f"/{_note_near(bass, _fifths(root_name) + 1)}"
    return plain_symbol(f"{root_name}:{quality}{slash}")


def pitch_class(name: str) -> int:
    """Semitones from C to a note such as "F#" or "Bb"."""
    return 7 * _fifths(name) % 12


def key_signature(key: str) -> int:
    """The sharps of a key such as "F major", or minus its flats; at most six of either."""
    tonic, mode = key.split()
    sharps = _fifths(tonic) - 3 * (mode == "minor")
    return sharps if abs(sharps) <= 6 else (sharps + 6) % 12 - 6


def parse_progression(text: str) -> tuple[tuple[str, ...], ...]:
    """The bars of "C | G | Am F", each as the plain symbols that share it equally.

    Without bar lines, bars end at commas, dashes or short lines, or else at every chord. A "%"
    repeats a bar, a "/" or "." holds a chord, and what stands between "|:" and ":|" comes twice.
    """
    if len(text) > 40 * MAX_BARS:
        raise MSTError(f"progression is longer than the limit of {MAX_BARS} bars.")
    bars: list[tuple[str, ...]] = []
    repeat_from = 0
    for written in _split_bars(text.translate(_SIGNS)):
        if written.startswith(":"):
            repeat_from = len(bars)
        words = [word for word in re.split(r"[\s;]|,(?![^()]*\))", written.strip(":")) if word]
        if words == ["%"] and bars:
            bars.append(bars[-1])
        elif bar := _read_bar(words):
            bars.append(bar)
        if written.endswith(":"):
            bars += bars[repeat_from:]
            repeat_from = len(bars)
        if len(bars) > MAX_BARS:
            raise MSTError(f"progression is longer than the limit of {MAX_BARS} bars.")
    if text.strip() and not bars:
        raise MSTError(f"progression {text[:30]!r} holds no chord; write it like C | G | Am F.")
    return tuple(bars)


def _split_bars(text: str) -> list[str]:
    text = re.sub(r"(?i)(?<=[\w#])[ \t]+(?=maj|min|dim|aug|sus|add|m\b|m\d)", "", text)
    text = re.sub(r"\S+", lambda word: _dashes_to_commas(word[0]), text).strip()
    if "|" in text:
        return [bar.strip() for bar in re.split(r"[|\r\n]", text)]
    if len(pieces := re.split(r";|,(?![^()]*\))", text)) > 1:
        return [line for piece in pieces for line in piece.splitlines()]
    lines = text.splitlines()
    if len(lines) > 1 and all(len(line.split()) <= 2 for line in lines):
        return lines
    return text.split()


def _dashes_to_commas(word: str) -> str:
    """A dash parts two chords, except where it means minor or flat, as in C-7 or C7-9."""
    return re.sub(r"^-+>?|→|-+>|-(?=[A-Ga-g%N])(?!add|b[59])", ",", word)


def _read_bar(words: list[str]) -> tuple[str, ...]:
    bar: list[str] = []
    for word in words:
        if set(word) <= set("/.%"):
            if not bar:
                raise MSTError(
                    f"{word[:30]!r} in progression has no chord before it in its bar; "
                    "write bars like C / / G | F | %."
                )
            bar += [bar[-1]] * len(word)
        else:
            bar.append(plain_symbol(word))
    return tuple(bar[:1] if len(set(bar)) == 1 else bar)


def _read_quality(text: str) -> tuple[str, tuple[int, ...]] | None:
    """The plain form of what follows a root, and its notes in semitones above the root."""
    for pattern, plain in _SYNONYMS:
        text = re.sub(pattern, plain, text)
    if not (found := _QUALITY.fullmatch(text.lower())):
        return None
    triad, major, top, sus, colours = (group or "" for group in found.groups())
    steps = list(_TRIADS[triad])
    if top in ("", "6", "69"):
        major = ""
    else:
        steps.append(11 if major else 9 if triad == "dim" else 10)
    steps += _ADDED.get(top, ())
    if sus:
        sus = "sus2" if sus == "sus2" else "sus4"
        steps[1] = _degree(sus[-1])
    for added, colour in re.findall(r"(add)?([#b]?\d+)", colours):
        natural = _degree(colour.lstrip("#b"))
        if not added and natural in steps:
            steps[steps.index(natural)] = _degree(colour)
        else:
            steps.append(_degree(colour))
    stem = triad + major + top + sus
    if not stem and colours.startswith(("b", "#")):
        colours = f"({colours})"  # or C with a flat fifth would read as C flat
    return stem + colours, tuple(dict.fromkeys(steps))


def _degree(name: str) -> int:
    """Semitones from the root, within an octave, to a degree such as "b3" or "#11"."""
    return (_SCALE[(int(name.lstrip("#b")) - 1) % 7] + name.count("#") - name.count("b")) % 12


def _note_name(typed: str) -> str:
    return typed[0].upper() + typed[1:].lower()


def _fifths(name: str) -> int:
    """How many fifths a note lies above C."""
    return _FIFTHS.index(name[0]) - 1 + 7 * (name[1:].count("#") - name[1:].count("b"))


def _note_near(semitones: int, centre: int) -> str:
    """The name of a pitch class that is fewest fifths from `centre`. White keys stay natural."""
    sharp = (7 * semitones + 1) % 12 - 1  # from F, at -1, to A#, at 10
    fifths = sharp - 12 if sharp > 5 and sharp - centre > 6 else sharp
    return _FIFTHS[(fifths + 1) % 7] + ("#" if fifths > 5 else "b" if fifths < -1 else "")
