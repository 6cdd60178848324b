"""`mst score` and `mst score-pictures`."""

import json
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..corrections import Corrections
from ..errors import MSTError, bare_name
from ..metrics.weighted import LABELS
from ..options import CNN14, VGGISH
from ..paths import find_paths
from ..settings import Option
from ..types import Style
from .common import JSON, add_command, add_options, progress

_OPTIONS = {
    "reference": Option(Path, "a folder of real music in the style, to compare with"),
    "vggish": VGGISH,
    "cnn14": CNN14,
    "clip": Option(str, "a CLIP model, to score the result against --image (IMSM)", metavar="NAME"),
    "plot": Option(Path, "a PNG file to write, with the notes of source and result over time"),
}
_PICTURE_OPTIONS = {
    "audio": Option(Path, "the music, which suggests any label that you leave out"),
    "caption": Option(str, "the music in English words, with --audio or in its place", ""),
    "clip": Option(str, "a CLIP's folder or Hugging Face name (default: SigLIP)", metavar="NAME"),
}


def add_parser(choices: Any) -> None:
    text = "measure how much of the tune a restyle kept, and how much style it gained"
    parser = add_command(choices, "score", score, text)
    parser.add_argument(
        "source", type=Path, help="the original, which may be MIDI, or a folder of recordings"
    )
    parser.add_argument(
        "result", type=Path, help="the restyled recording, or a folder of them, paired by name"
    )
    add_options(parser, "style", "image", "image_weight", "encoder", **_OPTIONS, json=JSON)

    text = "measure how well pictures suit a piece's emotion, usage, genre and feature"
    parser = add_command(choices, "score-pictures", score_pictures, text)
    parser.add_argument(
        "pictures", type=Path, nargs="+", metavar="PICTURE", help="one or more files"
    )
    labels = {name: Option(str, meaning, "") for name, meaning in LABELS.items()}
    add_options(parser, **_PICTURE_OPTIONS, **labels, json=JSON)


def score_pictures(arguments: Namespace) -> None:
    from ..audio.read import read_audio
    from ..evaluate import picture_scores
    from ..painting.listening import NoMusic

    audio = read_audio(arguments.audio) if arguments.audio else None
    options = {name: getattr(arguments, name) for name in (*LABELS, "clip", "caption")}
    try:
        with progress("score") as on_step:
            found = picture_scores.score_pictures(
                arguments.pictures, audio, on_step=on_step, **options
            )
    except NoMusic as error:
        if not arguments.audio:
            raise
        raise MSTError(str(error).replace("The recording", bare_name(arguments.audio), 1)) from None
    print(json.dumps(found.as_dict()) if arguments.json else found)


def score(arguments: Namespace) -> None:
    from ..data.pairing import pair_by_name, recordings
    from ..files import open_input, require_output, require_suffix, sweep

    source, result, plot = arguments.source, arguments.result, arguments.plot
    style = Style(arguments.style, image_weight=arguments.image_weight)
    images = find_paths(arguments.image or "")
    reference = recordings(arguments.reference) if arguments.reference else []
    if are_folders := source.is_dir() or result.is_dir():
        if plot:
            raise MSTError("--plot draws one pair; name two files, or leave it out.")
        paths, unused = pair_by_name(source, result)
        if unused:
            note = f"{unused[0]} has no result, and is left out"
            print(f"mst: {note} ({len(unused)} such in all).", file=sys.stderr)
    else:
        paths = [(source, result)]
        for path in paths[0]:
            open_input(path).close()
    if plot:
        weights = filter(None, (arguments.vggish, arguments.cnn14))
        require_output(plot, (source, result, *images, *reference, *weights))
        require_suffix(plot, [".png"])

    from ..features.picture import read_picture
    from ..files import atomic
    from ..metrics.sets import MetricModels, Pair, score_pair, score_set
    from ..midi.container import is_midi
    from ..songs import read_song

    if images:
        style = replace(style, picture=read_picture(images, arguments.encoder))
    models = MetricModels(arguments.vggish, arguments.cnn14, arguments.clip)
    with progress("score") as on_step:
        if are_folders:
            pairs = [Pair(*pair, style) for pair in paths]
            scores = score_set(pairs, reference, models=models, on_step=on_step)
            names = [{"source": str(before), "result": str(after)} for before, after in paths]
            rows = [name | row for name, row in zip(names, scores.per_pair, strict=True)]
            text, facts = str(scores), scores.as_dict() | {"per_pair": rows}
        else:
            song, sheet = read_song(source) if is_midi(source) else (source, None)
            comparison = score_pair(
                Pair(song, result, style),
                reference,
                models=models,
                on_step=on_step,
                corrections=Corrections(lead_sheet=sheet),
            )
            text, facts = str(comparison), comparison.as_dict()
    if plot:
        from ..metrics.plot import draw_chromagrams

        sweep(plot.parent, of=plot)
        with atomic(plot) as scratch:
            draw_chromagrams(comparison).save(scratch, "PNG")
    print(json.dumps(facts) if arguments.json else text)
