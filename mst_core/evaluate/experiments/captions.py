"""Figure 7: ever more of the caption, with the picture put into words, against the picture itself."""

from dataclasses import replace
from functools import partial
from statistics import fmean

from ..arms import Arm
from ..bench import Bench
from ..findings import Experiment, Findings, Part, Plot
from ..parts import examples, headlines, side_by_side
from ..plots import Point, draw_sweep, exactly
from ..verdict import MELODY, STYLE

_LENGTHS = (2, 4, 8, 16, 32, 64)
_SHOWN, _WHOLE = "caption + picture", "caption + picture's caption"
_PICTURE, _ITS_CAPTION = "picture alone", "picture's caption alone"


def _lengths(bench: Bench) -> dict[str, Arm]:
    whole = replace(bench.default, words="caption", picture="captioned")
    longest = max(len(pair.caption.split()) for pair in bench.pairs)
    cut = {
        f"{n} words + picture's caption": replace(whole, most_words=n)
        for n in _LENGTHS
        if n < longest
    }
    return cut | {_WHOLE: whole}


def _arms(bench: Bench) -> dict[str, Arm]:
    return _lengths(bench) | {
        _SHOWN: replace(bench.default, words="caption"),
        _ITS_CAPTION: replace(bench.default, words="none", picture="captioned"),
        _PICTURE: replace(bench.default, words="none"),
    }


def find(bench: Bench) -> Findings:
    found, scores = bench.run_named(_arms(bench)), (STYLE, MELODY)
    words = {
        label: fmean(len(arm.text(pair).split()) for pair in bench.pairs)
        for label, arm in {_ITS_CAPTION: found[_ITS_CAPTION].arm, **_lengths(bench)}.items()
    }
    panels = {
        s: [Point(exactly(n), found[label].mean(s)) for label, n in words.items()] for s in scores
    }
    levels = {_SHOWN: {score: found[_SHOWN].mean(score) for score in scores}}
    draw = partial(draw_sweep, "words of the music's caption", panels, levels)
    main = {label: found[label] for label in (_WHOLE, _SHOWN, _ITS_CAPTION, _PICTURE)}
    parts: list[Part] = [
        Plot("length", "Text alone: the caption's first words, then the picture's caption", draw),
        *side_by_side(bench, "prompt", found, _SHOWN),
        *examples(main, 1),
    ]
    lead = {s: found[_PICTURE].lead(found[_ITS_CAPTION], s) for s in scores}
    return Findings(parts, headlines(main), data={"picture_minus_its_caption": lead})


EXPERIMENT = Experiment(
    "Captions (Figure 7)", lambda bench: bench.tasks(_arms(bench).values()), find
)
