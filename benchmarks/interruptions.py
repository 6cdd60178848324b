"""Stop a batch with SIGINT or SIGKILL at random moments, run it again, and compare every byte.

    python benchmarks/interruptions.py --moments 200

Each trial is a batch of two rows in two of the formats, with two takes, stems, MIDI and a report,
on a clip of one second. Half of the trials start over the files of an earlier run that had another
style and three takes. Half of the signals come after a random share of the batch's CPU time, and
half at a random one of its file operations, since the final renames take almost no time.

The real starter and CLAP make each take and its scores, but only once: every trial is forked from
this process and reuses them. So the moments fall where files are planned, encoded and written.
It needs a POSIX system.
"""

import argparse
import contextlib
import filecmp
import json
import os
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import torch
from videos import Track, write_clip

from mst_core import Audio, read_audio, transfer
from mst_core.audio.conform import resample
from mst_core.audio.video import VIDEO_FORMATS
from mst_core.audio.write import FORMATS
from mst_core.cli.main import main as mst
from mst_core.files import DEMO_CLIP

_FILE_EVENTS = ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "shutil.rmtree", "mmap.__new__")
_SIGNALS = (signal.SIGINT, signal.SIGKILL)
_RATE_HZ = 48_000  # which every format holds


def reuse_takes() -> None:
    """Let each style be restyled only once, as every row has the same source."""
    real, known = transfer.restyle_takes, {}

    def restyle_takes(audio: Audio, style: Any, *others: Any, **options: Any) -> Any:
        if str(style) not in known:
            known[str(style)] = real(audio, style, *others, **options)
        return known[str(style)]

    transfer.preload_clap()
    transfer.restyle_takes, transfer.preload_clap = restyle_takes, lambda: None


def write_job(folder: Path, film: Path, suffixes: Sequence[str], style: str, takes: int) -> None:
    folder.mkdir(exist_ok=True)
    if not (folder / film.name).exists():
        shutil.copy2(film, folder)
    rows = [
        f"{film.name},out/{n}{suffix},{style},{takes},stems{n},midi/{n}.mid,out/{n}.html"
        for n, suffix in enumerate(suffixes)
    ]
    (folder / "jobs.csv").write_text(
        "\n".join(["audio,output,style,takes,stems,midi,report", *rows])
    )


def batch(folder: Path) -> int:
    with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
        return mst(["batch", str(folder / "jobs.csv")])


def forked(work: Callable[[], int]) -> int:
    """The exit status of `work` in a process of its own, or minus the signal that ended it."""
    sys.stdout.flush()
    if (child := os.fork()) == 0:
        status = 99
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            status = work()
        except KeyboardInterrupt:
            status = 130
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def measured(folder: Path) -> int:
    """Run the batch, and leave its CPU time and its number of file operations beside it."""
    events: list[str] = []
    sys.addaudithook(lambda event, _: events.append(event) if event in _FILE_EVENTS else None)
    started_s = time.process_time()
    status = batch(folder)
    folder.with_suffix(".json").write_text(
        json.dumps([time.process_time() - started_s, len(events)])
    )
    return status


def interrupted(folder: Path, number: int, after_s: float | None, at_event: int | None) -> int:
    """Run the batch, and send it the signal `number`. A file beside it shows that it was sent."""
    events = 0

    def send(*_: Any) -> None:
        os.close(os.open(folder.with_suffix(".sent"), os.O_CREAT))
        os.kill(os.getpid(), number)

    def count(event: str, _: Any) -> None:
        nonlocal events
        if event in _FILE_EVENTS and (events := events + 1) == at_event:
            send()

    if after_s is None:
        sys.addaudithook(count)
    else:
        signal.signal(signal.SIGPROF, send)
        signal.setitimer(signal.ITIMER_PROF, after_s)
    with open(os.devnull, "w") as nowhere, contextlib.redirect_stderr(nowhere):
        status = batch(folder)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return status


def listing(folder: Path) -> set[Path]:
    return {path.relative_to(folder) for path in folder.rglob("*")}


def is_same(name: Path, one: Path, other: Path) -> bool:
    return (other / name).is_file() and filecmp.cmp(one / name, other / name, shallow=False)


def trial(home: Path, pair: str, random: Random, number: int) -> list[str] | None:
    """The faults of one interruption and rerun; None if the batch ended before the signal."""
    new, old, work = home / f"new{pair}", home / f"old{pair}", home / "work"
    shutil.rmtree(work, ignore_errors=True)
    work.with_suffix(".sent").unlink(missing_ok=True)
    if random.random() < 0.5:
        shutil.copytree(old, work)
    work.mkdir(exist_ok=True)
    for name in ("jobs.csv", "film.mkv"):
        shutil.copy2(new / name, work)
    cpu_s, events = json.loads(new.with_suffix(".json").read_text())
    share, is_timed = random.random(), random.random() < 0.5
    moment = (1e-3 + share * cpu_s, None) if is_timed else (None, 1 + int(share * events))
    status = forked(lambda: interrupted(work, number, *moment))
    if not work.with_suffix(".sent").exists():
        return None
    faults = [f"exit status {status}"] * (status != (130 if number == signal.SIGINT else -number))
    for name in listing(work):
        if ".part" in str(name):
            faults += [f"Ctrl+C left {name}"] * (number == signal.SIGINT)
        elif (work / name).is_file() and not (is_same(name, work, new) or is_same(name, work, old)):
            faults.append(f"{name} is not whole")
    faults += ["the rerun failed"] * (forked(lambda: batch(work)) != 0)
    faults += [f"only one run has {name}" for name in listing(work) ^ listing(new)]
    files = (name for name in listing(new) if (new / name).is_file())
    return faults + [f"{name} differs" for name in files if not is_same(name, new, work)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--moments", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--formats", nargs="+", default=[*FORMATS, *VIDEO_FORMATS])
    asked = parser.parse_args()
    torch.set_num_threads(1)  # a pool of threads does not survive a fork
    reuse_takes()
    pairs = [asked.formats[at : at + 2] for at in range(0, len(asked.formats), 2)]
    with tempfile.TemporaryDirectory() as name:
        home, demo = Path(name), read_audio(DEMO_CLIP)
        sound = Audio(resample(demo.waveform, demo.sample_rate, _RATE_HZ)[:, :_RATE_HZ], _RATE_HZ)
        films = {
            codec: write_clip(home / f"{codec}.mkv", [Track(sound, codec="flac")], ["red"], codec)
            for codec in ("libx264", "libvpx-vp9")
        }
        for pair, suffixes in enumerate(pairs):
            film = Path(
                shutil.copy(
                    films["libvpx-vp9" if ".webm" in suffixes else "libx264"], home / "film.mkv"
                )
            )
            for state, style, takes in (("old", "reggae", 3), ("new", "jazz", 2)):
                write_job(home / f"{state}{pair}", film, suffixes, style, takes)
            write_job(home / "warm", film, [".wav"], "jazz", 2)
            statuses = [batch(home / "warm"), batch(home / f"old{pair}")]
            if any([*statuses, forked(lambda pair=pair: measured(home / f"new{pair}"))]):
                return 1
        random, sent, failed = Random(asked.seed), Counter[str](), 0
        while (done := sent.total()) < asked.moments:
            pair, number = done % len(pairs), _SIGNALS[done // len(pairs) % 2]
            if (faults := trial(home, str(pair), random, number)) is not None:
                sent[number.name] += 1
                failed += bool(faults)
                for fault in faults:
                    print(f"trial {done}, {number.name}, {' '.join(pairs[pair])}: {fault}")
    print(json.dumps({"formats": asked.formats, **sent, "failed": failed}))
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
