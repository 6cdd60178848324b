"""Each part of the benchmark: which figures it takes, and the Markdown tables that it makes."""

from collections.abc import Iterable, Iterator, Sequence

from .bench import Bench, Figures
from .peers import PEERS

_ROUTE_NAMES = {"python": "Python", "cli": "Command line", "node": "Node"}


def targets(bench: Bench) -> Iterator[str]:
    """The four headline figures. The two long songs go through the command, files and all."""
    song_s, (short_s, long_s) = bench.arguments.song_seconds, bench.arguments.long_seconds
    songs = bench.cases(song_s, warm_runs=3)
    ours, peer = bench.take("again", cases=songs), bench.peer("basic-pitch", song_s, songs)
    cold = bench.take("cold_start", cases=bench.cases(10, warm_runs=1))
    short, long = (
        bench.take("cli", feature="words", cases=bench.cases(seconds, warm_runs=1))
        for seconds in (short_s, long_s)
    )

    def row(work: str, own: tuple, against: str, other: tuple, target: str) -> list[str]:
        (found, key), (theirs, their_key) = own, other
        ratio = (
            f"{found[key] / theirs[their_key]:.2f}" if key in found and their_key in theirs else "-"
        )
        return [work, _figure(*own), against, _figure(*other), ratio, target]

    first = ours, "first_s"
    rows = [
        row(f"A restyle of {_length(song_s)}, once loaded", first, PEERS["basic-pitch"], (peer, "warm_s"), "1"),
        row("A cold `mst restyle` of 10 s", (cold, "restyle_s"), "`import torch`", (cold, "torch_s"), "2.2"),
        row("Another style on the same song", (ours, "style_s"), "the first", first, "0.5"),
        row("Another seed", (ours, "seed_s"), "the first", first, "0.5"),
        row(f"{_length(long_s)} of music", (long, "warm_s"), _length(short_s), (short, "warm_s"), "11"),
    ]  # fmt: skip
    yield _table(["Work", "Seconds", "Against", "Seconds", "Ratio", "Target, at most"], rows)
    yield f"Peak memory for {_length(long_s)}: {_figure(long, 'peak_gb')} GB; the target is 4 for an hour."


def features(bench: Bench) -> Iterator[str]:
    """A table for each length. The ratio is of the first route."""
    routes = list(bench.arguments.routes)
    head = [f"{_ROUTE_NAMES[route]}: cold, warm, memory" for route in routes]
    for seconds in bench.arguments.seconds:
        plain = bench.feature("words", routes[0], seconds)
        rows = []
        for name in bench.arguments.features:
            found = [bench.feature(name, route, seconds) for route in routes]
            rows.append([name, *map(_cell, found), _ratio(found[0], plain, "warm_s")])
        yield _table([_length(seconds), *head, "Warm, times a restyle from words"], rows)


def peers(bench: Bench) -> Iterator[str]:
    rows = []
    for seconds in bench.arguments.seconds:
        ours = bench.feature("words", "python", seconds)
        entries = {"The starter": ours}
        entries |= {PEERS[name]: bench.peer(name, seconds) for name in bench.arguments.peers}
        for name, found in entries.items():
            ratios = _ratio({"warm_s": seconds}, found, "warm_s"), _ratio(found, ours, "warm_s")
            rows.append([_length(seconds), name, _cell(found), *ratios])
    head = ["Length", "From Python", "Cold, warm, memory", "Times real time"]
    yield _table([*head, "Warm, times the starter's"], rows)


def scaling(bench: Bench) -> Iterator[str]:
    """The longest length against the next."""
    if len(lengths := sorted(set(bench.arguments.seconds))[-2:]) < 2:
        yield "Scaling was skipped: it needs two lengths."
        return
    short, long = (bench.feature("words", "python", seconds) for seconds in lengths)
    names = {"warm_s": "Time, s", "model_mb": "The networks' peak, MB", "peak_gb": "All memory, GB"}
    yield _table(
        ["A restyle from words", *map(_length, lengths), "Ratio"],
        [
            [name, _figure(short, key), _figure(long, key), _ratio(long, short, key)]
            for key, name in names.items()
        ],
    )


def startup(bench: Bench) -> Iterator[str]:
    found = {"`mst --help`": bench.take("help_start"), "ComfyUI": bench.on_server("host_start")}
    rows = [[name, _figure(figures, "added_s")] for name, figures in found.items()]
    yield _table(["Starting", "Seconds that we add"], rows)


def rerun(bench: Bench) -> Iterator[str]:
    seconds = min(bench.arguments.seconds)
    found = bench.on_server("rerun", cases=bench.cases(seconds))
    if "missing" in found:
        yield f"The rerun of a graph: {found['missing']}."
        return
    yield _table(
        [f"Changed, in a graph on {_length(seconds)}", "Seconds", "Times new audio", "Nodes run"],
        [
            [name, f"{time_s:.3g}", f"{time_s / found['audio'][0]:.2f}", ", ".join(ran)]
            for name, (time_s, ran) in found.items()
        ],
    )


def scores(bench: Bench) -> Iterator[str]:
    seconds = min(bench.arguments.seconds)
    found = dict(bench.take("scores", cases=bench.cases(seconds)))
    heard_s = round(found.pop("duration_s", seconds))
    yield _nested(f"Scores against librosa's, on {_length(heard_s)}", found)


def large(bench: Bench) -> Iterator[str]:
    folder = bench.arguments.large_weights
    found = bench.take("large", weights=folder and str(folder.absolute()))
    yield _nested("Make-An-Audio 3 at full size", found)


ROWS = {
    row.__name__: row for row in (targets, features, peers, scaling, startup, rerun, scores, large)
}


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *rest = (f"| {' | '.join(cells)} |" for cells in (head, *rows))
    return "\n".join([first, "|---" * len(head) + "|", *rest])


def _nested(title: str, found: Figures) -> str:
    """{row: {column: figure}} as a table."""
    if "missing" in found:
        return f"{title}: {found['missing']}."
    keys = list(dict.fromkeys(key for figures in found.values() for key in figures))
    rows = [[name, *(_figure(figures, key) for key in keys)] for name, figures in found.items()]
    return _table([title, *keys], rows)


def _length(seconds: float) -> str:
    return f"{seconds / 60:g} min" if seconds % 60 == 0 else f"{seconds:g} s"


def _figure(found: Figures, key: str) -> str:
    if (value := found.get(key)) is None:
        return found.get("missing", "-")
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _cell(found: Figures) -> str:
    units = {"cold_s": "s", "warm_s": "s", "peak_gb": "GB"}
    parts = (
        f"{_figure(found, key)} {unit}" if key in found else "-" for key, unit in units.items()
    )
    return found.get("missing") or ", ".join(parts)


def _ratio(over: Figures, under: Figures, key: str) -> str:
    return f"{over[key] / under[key]:.2f}" if key in over and key in under else "-"
