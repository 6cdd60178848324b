"""One measurement in a new process: python -m timing.worker JOB OPTIONS leaves figures.json."""

import json
import re
import resource
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import mst_core

from . import peers
from .features import FEATURES, Case, Graph, Score

_RATE_HZ = 44_100
_APART_S = 17  # between the starts of two clips
_HELP_RUNS, _COLD_RUNS = 7, 5
_OTHER_STYLES = ("reggae", "a brass band", "lo-fi hip hop")


def clips(songs: list[str], wanted: list[tuple[str, float, int]]) -> dict:
    """Write each (path, seconds, place) as a stereo WAV."""
    import numpy as np
    import soundfile

    from mst_core.audio.conform import resample

    read = map(mst_core.read_audio, songs)
    sides = (resample(audio.waveform[:2], audio.sample_rate, _RATE_HZ) for audio in read)
    music = np.concatenate([wave.expand(2, -1).numpy().T for wave in sides]).clip(-1, 1)
    for path, seconds, place in wanted:
        rolled = np.roll(music, -(place + 1) * _APART_S * _RATE_HZ, axis=0)
        soundfile.write(path, np.resize(rolled, (round(seconds * _RATE_HZ), 2)), _RATE_HZ)
    return {}


def python(feature: str, cases: list) -> dict:
    chosen = FEATURES[feature]

    def run(case: Case) -> float:
        audio = mst_core.read_audio(case.audio)
        other = mst_core.read_audio(case.other) if isinstance(chosen, Score) else None
        return _timed(chosen.python, case, audio, other)

    if feature != "words":
        return _runs(run, cases)
    from .memory import LargestCalls

    calls = LargestCalls()
    return _runs(run, cases) | {"model_mb": calls.peak_mb()}


def cli(feature: str, cases: list) -> dict:
    from mst_core.cli.main import main

    def run(case: Case) -> None:
        if status := main(list(map(str, FEATURES[feature].cli(case)))):
            raise SystemExit(status)

    return _runs(lambda case: _timed(run, case), cases)


def node(feature: str, cases: list, host: str) -> dict:
    with _server(host, cases) as run:
        times_s = [run(FEATURES[feature].graph(case))[0] for case in _cases(cases)]
    warm_s, peak_gb = statistics.median(times_s[1:]), _peak_gb(resource.RUSAGE_CHILDREN)
    return {"cold_s": times_s[0], "warm_s": warm_s, "peak_gb": peak_gb}


def peer(name: str, cases: list, soundfont: str) -> dict:
    if absent := peers.lacking(name, Path(soundfont)):
        return {"missing": f"skipped: needs {absent}"}
    work = peers.pyin() if name == "pyin" else peers.basic_pitch(soundfont)
    return _runs(lambda case: _timed(work, case.audio), cases)


def cold_start(cases: list) -> dict:
    """The medians of whole commands, taken in turn so that both meet the same machine."""
    restyle = ["-m", "mst_core", *map(str, FEATURES["words"].cli(_cases(cases)[0]))]
    commands = [[sys.executable, *own] for own in (["-c", "import torch"], restyle)]
    times_s = [[_timed(subprocess.check_call, own) for own in commands] for _ in range(_COLD_RUNS)]
    torch_s, restyle_s = map(statistics.median, zip(*times_s, strict=True))
    return {"torch_s": torch_s, "restyle_s": restyle_s}


def again(cases: list) -> dict:
    """The medians of a song's first restyle, of one in another style, and of another seed of that."""
    (first, *later), times_s = _cases(cases), defaultdict(list)
    restyle = partial(mst_core.restyle, backbone=mst_core.load_starter())
    restyle(mst_core.read_audio(first.audio), first.style)
    for case, other in zip(later, _OTHER_STYLES, strict=False):
        audio = mst_core.read_audio(case.audio)
        times_s["first_s"].append(_timed(restyle, audio, case.style))
        times_s["style_s"].append(_timed(restyle, audio, other))
        times_s["seed_s"].append(_timed(restyle, audio, other, mst_core.EditSettings(seed=1)))
    return {name: statistics.median(own) for name, own in times_s.items()}


def rerun(cases: list, host: str) -> dict:
    """For each change to a graph with a picture: (median seconds, the nodes that ran again)."""
    first, *later = (FEATURES["picture"].graph(case) for case in _cases(cases))
    runs = defaultdict(list)
    with _server(host, cases) as run:
        run(first)
        for graph in later:
            runs["audio"].append(run(graph))
            for name, value in {"seed": 1, "strength": 0.7}.items():
                graph["edit"]["inputs"][name] = value
                runs[name].append(run(graph))
    return {
        name: (statistics.median(s for s, _ in taken), sorted({n for _, ran in taken for n in ran}))
        for name, taken in runs.items()
    }


def host_start(host: str) -> dict:
    """ComfyUI's own account of loading this plugin, which it gives to a tenth of a second."""
    with _server(host, []):
        log = Path("server.log").read_text()
    return {"added_s": float(re.findall(r"([\d.]+) seconds: .*music-style-transfer", log)[0])}


def help_start() -> dict:
    def wall_s(*arguments: str) -> float:
        command = [sys.executable, *arguments]
        return statistics.median(_timed(subprocess.check_call, command) for _ in range(_HELP_RUNS))

    return {"added_s": wall_s("-m", "mst_core", "--help") - wall_s("-c", "pass")}


def scores(cases: list) -> dict:
    from scores import measure

    return measure(mst_core.read_audio(_cases(cases)[-1].audio))


def large(weights: str | None) -> dict:
    from large import measure

    return measure(Path(weights) if weights else None)


def _cases(rows: list) -> list[Case]:
    return [Case(Path(audio), Path(other), *rest) for audio, other, *rest in rows]


def _timed(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def _runs(run: Callable[[Case], float], cases: list) -> dict:
    first, *later = _cases(cases)
    run(first)
    first_at, warm_s = time.time(), statistics.median(map(run, later))
    return {"first_at": first_at, "warm_s": warm_s, "peak_gb": _peak_gb(resource.RUSAGE_SELF)}


def _peak_gb(whose: int) -> float:
    return resource.getrusage(whose).ru_maxrss * 1024 / 1e9


@contextmanager
def _server(host: str, cases: list) -> Iterator[Callable[[Graph], tuple[float, list[str]]]]:
    """Runs a graph, and gives its seconds by the server's clock and the nodes that were not cached."""
    from comfy_server import running

    def run(graph: Graph) -> tuple[float, list[str]]:
        address = f"/history/{server.queue(graph)}"
        while not (history := server.get(address)):
            time.sleep(0.25)  # answering takes the server's time
        (status,) = (entry["status"] for entry in history.values())
        assert status["status_str"] == "success", status["messages"][-1][1].get("exception_message")
        said = dict(status["messages"])
        elapsed_ms = said["execution_success"]["timestamp"] - said["execution_start"]["timestamp"]
        ran = [key for key in graph if key not in said["execution_cached"]["nodes"]]
        return elapsed_ms / 1000, [graph[key]["class_type"] for key in ran]

    with running(Path(host), Path.cwd()) as server:
        for path in (path for case in _cases(cases) for path in case[:2] if path.exists()):
            (server.folder / "input" / path.name).hardlink_to(path)
        yield run


_JOBS = (
    clips,
    python,
    cli,
    node,
    peer,
    cold_start,
    again,
    rerun,
    host_start,
    help_start,
    scores,
    large,
)
JOBS: dict[str, Any] = {job.__name__: job for job in _JOBS}

if __name__ == "__main__":
    figures = JOBS[sys.argv[1]](**json.loads(sys.argv[2]))
    Path("figures.json").write_text(json.dumps(figures | {"done_at": time.time()}))
