"""MusePainter's Table 6: what we say of each clip, against the dataset's caption and the sound."""

from collections.abc import Mapping
from functools import partial

from ...data.dataset import Triplet
from ...metrics.cache import model_digest
from ...metrics.captioning import CAPTION_SCORES, caption_scores
from ...metrics.clips import Clip
from ..bench import Bench
from ..bootstrap import spoken
from ..describing import description_tasks, descriptions
from ..findings import Experiment, Findings, Part, Plot, Row, Table
from ..keys import digest
from ..pairs import caption_of, song_of
from ..plots import draw_intervals
from ..scored import Scored, credit, from_record, to_record
from ..work import Record, Task

_OURS = "description"
_NOTE = (
    "A text score is the cosine with the dataset's caption, and clap audio that with the sound. "
    "CLAP also chose the description's words, which flatters clap audio."
)


def _scored(bench: Bench, captions: Mapping[Triplet, str]) -> Scored:
    clips, model = list(captions), bench.settings.clip
    texts = list(captions.values()), [caption_of(clip) for clip in clips]
    songs = [song_of(clip) for clip in clips]

    def make() -> Record:
        found = caption_scores(*texts, [Clip(clip.audio) for clip in clips], songs, bench.viewer)
        return {"each": [to_record(scores) for scores in found]}

    sounds = [bench.restyles.content(clip.audio) for clip in clips]
    key = digest("captions", bench.code, model and model_digest(model), texts, songs, sounds)
    (record,) = bench.work.do([Task(key, f"the scores of {len(clips)} captions", make)])
    return Scored(clips, [from_record(one) for one in record.get("each", [{}] * len(clips))])


def find(bench: Bench) -> Findings:
    if not (said := descriptions(bench, bench.clips)):
        return Findings(not_run={"this experiment": "No test clip could be described."})
    captions = {
        _OURS: said,
        "the dataset's genre": {clip: f"{clip.genre} music".strip() for clip in said},
        "the dataset's caption": {clip: caption_of(clip) for clip in said},
    }
    found = {label: _scored(bench, texts) for label, texts in captions.items()}
    ours = found[_OURS]
    rows: list[Row] = [{"caption": label} | one.row(CAPTION_SCORES) for label, one in found.items()]
    parts: list[Part] = [Table("scores", "Cosines", rows, f"{_NOTE} {credit(ours.models)}")]
    leads = {
        name: {label: one.over_shuffled(name) for label, one in found.items()}
        for name in CAPTION_SCORES
        if ours.over_shuffled(name).size
    }
    if leads:
        title = "The lead of each over the other songs' captions"
        rows = [{"caption": label, **{n: leads[n][label] for n in leads}} for label in found]
        parts += [Table("leads", title, rows), Plot("leads", title, partial(draw_intervals, leads))]
    rows = [
        {"clip": clip.id, "caption": caption_of(clip), _OURS: said[clip]}
        | {name: score.value for name, score in scores.items() if ours.mean(name).size}
        for clip, scores in zip(ours.clips, ours.each, strict=True)
    ]
    summary = [
        f"{name.replace('_', ' ')}: {ours.spoken(name)}"
        + (
            f", a lead of {spoken(leads[name][_OURS], '+')} over other songs'"
            if name in leads
            else ""
        )
        for name in CAPTION_SCORES
    ]
    return Findings(
        [*parts, Table("clips", "Each clip", rows)], summary, data={"models": ours.models}
    )


EXPERIMENT = Experiment(
    "Descriptions (MusePainter's Table 6)",
    lambda bench: description_tasks(bench, bench.clips),
    find,
    require=Bench.require_listeners,
)
