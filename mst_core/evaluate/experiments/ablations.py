"""Ablations: the same pairs restyled with one part of the prompt or the method changed."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from ...backbones.adapter.choice import NO_ADAPTER
from ...sampling.plan import Plan
from ...types import PICTURE_ENCODERS
from ..baselines import MELODY, STYLE
from ..context import EvaluationContext
from ..estimates import Row
from ..findings import (
    Experiment,
    Findings,
    Part,
    Plot,
    Table,
    examples,
    headlines,
    pair_scores,
    side_by_side,
    study_rows,
)
from ..plots import Point, draw_chromagrams, draw_sweep, exactly
from ..restyles import Arm


def _ablation(
    title: str,
    arms: Callable[[EvaluationContext], Mapping[Any, Arm]],
    find: Callable[[EvaluationContext], Findings],
) -> Experiment:
    return Experiment(title, lambda context: context.tasks(arms(context).values()), find)


def _prompts_arms(context: EvaluationContext) -> dict[str, Arm]:
    both = context.default
    return {
        "words": replace(both, picture="none"),
        "picture": replace(both, words="none"),
        "both": both,
    }


def _find_prompts(context: EvaluationContext) -> Findings:
    """What the words and the picture each give. All three are scored against the words."""
    found = context.run_named(_prompts_arms(context))
    study = [row for name in ("words", "both") for row in study_rows({"flowedit": found[name]})]
    parts: list[Part] = [*side_by_side(context, "prompt", found, "both"), *examples(found)]
    return Findings(parts, headlines(found), study=study)


PROMPTS = _ablation("Words, picture and both", _prompts_arms, _find_prompts)


_OFF = "off"


def _guidance_arms(context: EvaluationContext) -> dict[str, Arm]:
    return {
        f"melody {melody:g}" if melody else _OFF: context.default.edited(melody=melody)
        for melody in sorted({0.0, context.settings.edit.melody, 1.0})
    }


def _find_guidance(context: EvaluationContext) -> Findings:
    """What chroma guidance keeps of the tune, and what that costs in style."""
    found = context.run_named(_guidance_arms(context))
    parts: list[Part] = [*side_by_side(context, "guidance", found, _OFF), *examples(found)]
    return Findings(parts, headlines(found), study=study_rows(found))


GUIDANCE = _ablation("Guidance off and on", _guidance_arms, _find_guidance)


def _encoders_arms(context: EvaluationContext) -> tuple[dict[str, Arm], dict[str, str]]:
    """The conditions that can run, and why each of the others cannot."""
    adapters: dict[str, Path | None] = {}
    for path in (context.settings.adapter, *context.settings.other_adapters):
        if adapter := context.restyles.backbone_with(path).adapter:
            served = PICTURE_ENCODERS if adapter.is_shipped else [adapter.layout.encoder]
            adapters |= dict.fromkeys(served, path)
    arms, not_run = {}, {}
    for encoder in PICTURE_ENCODERS:
        adapted, read = f"{encoder}, adapter", f"{encoder}, read as words"
        if reason := context.restyles.unseen(encoder):
            not_run[encoder] = reason
            continue
        if encoder in adapters:
            arms[adapted] = replace(context.default, encoder=encoder, adapter=adapters[encoder])
        else:
            not_run[adapted] = (
                f"No adapter sees through {encoder}; train one with mst train adapter --encoder "
                f"{encoder}, and name it with --other-adapter."
            )
        arms[read] = replace(context.default, encoder=encoder, adapter=Path(NO_ADAPTER))
    return arms, not_run


def _find_encoders(context: EvaluationContext) -> Findings:
    """Table 5: the picture through CLIP, ViT or both.

    An adapter sees only through the encoders that it was trained on, so each row needs its own. A
    picture that is read as words needs none.
    """
    arms, not_run = _encoders_arms(context)
    found = context.run_named(arms)
    parts: list[Part] = [
        *side_by_side(context, "encoder", found, next(iter(found))),
        *examples(found, 1),
    ]
    return Findings(parts, headlines(found), not_run, study=study_rows(found))


ENCODERS = _ablation("Encoders (Table 5)", lambda c: _encoders_arms(c)[0], _find_encoders)


_LENGTHS = (2, 4, 8, 16, 32, 64)
_SHOWN, _WHOLE = "caption + picture", "caption + picture's caption"
_PICTURE, _ITS_CAPTION = "picture alone", "picture's caption alone"


def _lengths(context: EvaluationContext) -> dict[str, Arm]:
    whole = replace(context.default, words="caption", picture="captioned")
    longest = max(len(pair.caption.split()) for pair in context.pairs)
    cut = {
        f"{n} words + picture's caption": replace(whole, most_words=n)
        for n in _LENGTHS
        if n < longest
    }
    return cut | {_WHOLE: whole}


def _captions_arms(context: EvaluationContext) -> dict[str, Arm]:
    return _lengths(context) | {
        _SHOWN: replace(context.default, words="caption"),
        _ITS_CAPTION: replace(context.default, words="none", picture="captioned"),
        _PICTURE: replace(context.default, words="none"),
    }


def _find_captions(context: EvaluationContext) -> Findings:
    """Figure 7: ever more of the caption, with the picture put into words, against the picture itself."""
    found, scores = context.run_named(_captions_arms(context)), (STYLE, MELODY)
    words = {
        label: fmean(len(arm.text(pair).split()) for pair in context.pairs)
        for label, arm in {_ITS_CAPTION: found[_ITS_CAPTION].arm, **_lengths(context)}.items()
    }
    panels = {
        s: [Point(exactly(n), found[label].mean(s)) for label, n in words.items()] for s in scores
    }
    levels = {_SHOWN: {score: found[_SHOWN].mean(score) for score in scores}}
    draw = partial(draw_sweep, "words of the music's caption", panels, levels)
    main = {label: found[label] for label in (_WHOLE, _SHOWN, _ITS_CAPTION, _PICTURE)}
    parts: list[Part] = [
        Plot("length", "Text alone: the caption's first words, then the picture's caption", draw),
        *side_by_side(context, "prompt", found, _SHOWN),
        *examples(main, 1),
    ]
    lead = {s: found[_PICTURE].lead(found[_ITS_CAPTION], s) for s in scores}
    return Findings(parts, headlines(main), data={"picture_minus_its_caption": lead})


CAPTIONS = _ablation("Captions (Figure 7)", _captions_arms, _find_captions)


def _window_arms(context: EvaluationContext) -> dict[tuple[str, float], Arm]:
    """Two sweeps, each of one end of the window. The edit under test is a point of both."""
    recipe = Plan(context.backbone.recipe, context.settings.edit).recipe
    high, low = recipe.sigma_max, recipe.sigma_min
    sweeps = {
        "sigma_max": (high, [low + (high - low) / 3, low + 2 * (high - low) / 3, 1.0]),
        "sigma_min": (low, [0.0, low / 3, 2 * low / 3, (low + high) / 2]),
    }
    arms: dict[tuple[str, float], Arm] = {}
    for end, (own, others) in sweeps.items():
        allowed = [
            v for v in (round(v, 2) for v in others) if end == "sigma_min" or v >= max(low, 0.01)
        ]
        values = {
            v: context.default.edited(**{end: v})
            for v in allowed
            if v <= high or end == "sigma_max"
        }
        values[round(own, 2)] = context.default
        arms |= {(end, value): values[value] for value in sorted(values)}
    return arms


def _find_window(context: EvaluationContext) -> Findings:
    """Figure 5: moving each end of the editing window while the other stays."""
    found = context.run_named(_window_arms(context))
    rows: list[Row] = [
        {
            "end": end,
            "value": value,
            "default": "yes" * (runs.arm == context.default),
            **pair_scores(runs),
        }
        for (end, value), runs in found.items()
    ]
    parts: list[Part] = [Table("scores", "Scores of pairs", rows)]
    for end in ("sigma_max", "sigma_min"):
        sweep = {value: runs for (name, value), runs in found.items() if name == end}
        panels = {
            s: [Point(exactly(v), r.mean(s)) for v, r in sweep.items()] for s in (STYLE, MELODY)
        }
        parts.append(Plot(end, f"Moving {end}", partial(draw_sweep, end, panels)))
        for example in examples({f"{end} {value:g}": runs for value, runs in sweep.items()}, 1):
            title = f"Chromagrams of {example.title}"
            parts += [
                Plot(f"{end}-chroma", title, partial(draw_chromagrams, example.clips)),
                example,
            ]
    return Findings(parts)


WINDOW = _ablation("The editing window (Figure 5)", _window_arms, _find_window)
