"""MusePainter's Figure 8: the brief's drafts of 20, 50 and 70 tokens, and their merge."""

from collections.abc import Mapping
from functools import partial
from itertools import islice

from ...data.dataset import Triplet
from ...painting.request import LENGTHS
from ..bench import Bench
from ..drafts import DRAFT_SCORES, draft_scores
from ..findings import Experiment, Findings, Part, Plot, Row, Table
from ..keys import digest
from ..pairs import caption_of, song_of
from ..parts import left_out
from ..plots import Point, draw_sweep, exactly
from ..scored import Scored, credit, from_record, to_record
from ..work import Record, Task

_MERGED = "merged"
_MOST_OTHERS = 32
_NOTE = (
    "The paper defines neither of its measures, so these are ours. Grounding is how often a phrase "
    "is nearer to the clip's caption than to another song's; chance is 0.5. Richness is the share "
    "of the three drafts' distinct words that a text holds."
)


def _texts(brief: Record, length: str) -> dict[str, str]:
    drafted = {name: drafts.get(length, "") for name, drafts in brief["drafts"].items()}
    return brief[_MERGED] if length == _MERGED else drafted


def _task(bench: Bench, clip: Triplet, brief: Record, length: str) -> Task:
    own = caption_of(clip)
    others = (c for c in bench.test.clips if song_of(c) != song_of(clip) and caption_of(c) != own)
    written = {name: ", ".join(drafts.values()) for name, drafts in brief["drafts"].items()}
    given = _texts(brief, length), written, own, [*map(caption_of, islice(others, _MOST_OTHERS))]
    return Task(
        digest("drafts", bench.studio.code, given),
        f"the scores of the brief of {clip.id}",
        lambda: to_record(draft_scores(*given)),
        clip.id,
    )


def _scored(bench: Bench, briefs: Mapping[Triplet, Record], length: str) -> Scored:
    records = bench.work.do(_task(bench, clip, brief, length) for clip, brief in briefs.items())
    return Scored(list(briefs), [from_record(record) for record in records])


def find(bench: Bench) -> Findings:
    briefs = bench.studio.briefs(bench.clips)
    not_run = left_out(bench.clips, briefs)
    if not briefs:
        return Findings(not_run=not_run)
    found = {length: _scored(bench, briefs, length) for length in (*map(str, LENGTHS), _MERGED)}
    merged, (clip, first) = found[_MERGED], next(iter(briefs.items()))
    rows: list[Row] = [
        {"draft": n} | one.row(("tokens", *DRAFT_SCORES)) for n, one in found.items()
    ]
    defined = [name for name in DRAFT_SCORES if merged.mean(name).size] or ["richness"]
    leads: list[Row] = [
        {"draft": str(n), **{name: found[str(n)].lead(merged, name) for name in defined}}
        for n in LENGTHS
    ]
    panels = {s: [Point(exactly(n), found[str(n)].mean(s)) for n in LENGTHS] for s in defined}
    levels = {_MERGED: {name: merged.mean(name) for name in defined}}
    shown: list[Row] = [{"draft": length, **_texts(first, length)} for length in found]
    parts: list[Part] = [
        Plot("sweep", "By length", partial(draw_sweep, "most tokens a dimension", panels, levels)),
        Table("scores", "Scores of drafts", rows, f"{_NOTE} {credit(merged.models)}"),
        Table("differences", f"Each minus “{_MERGED}”, clip by clip", leads),
        Table("example", f"The drafts for {clip.id}", shown, f"Its caption: {caption_of(clip)}"),
    ]
    summary = [f"Written by {first['writer']}."]
    if failed := sum(len(brief["failed"]) for brief in briefs.values()):
        whole = sum(len(brief["drafts"]) for brief in briefs.values())
        summary[0] += f" The catalogue had to fill in {failed} of the {whole} dimensions."
    for length, one in found.items():
        means = (f"{name.replace('_', ' ')} {one.spoken(name)}" for name in DRAFT_SCORES)
        summary.append(f"{length}{' tokens' * (length != _MERGED)}: {', '.join(means)}")
    return Findings(parts, summary, not_run, {"models": merged.models})


EXPERIMENT = Experiment(
    "The brief's length (MusePainter's Figure 8)",
    lambda bench: bench.studio.brief_tasks(bench.clips),
    find,
    require=Bench.require_writer,
)
