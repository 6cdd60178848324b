"""Whole songs, and each job's cost: python benchmarks/songs.py SONG [--minutes 1 10] [--jobs]

One minute of SONG is repeated to each length, so that the first and last minutes can be compared.
Times are CPU seconds once loaded, and memory is the process's peak so far: give rising lengths.
"""

import argparse
import resource
import sys
import time
from functools import partial
from pathlib import Path

import mst_core as mst
from mst_core.features.hearing import forget_hearing
from mst_core.preparing import forget

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import offset_ms

STYLE = "a rock band"


def timed(work):
    forget(mst.load_starter())  # or a job would reuse the encoding of the one before
    forget_hearing()
    start = time.process_time()
    return work(), time.process_time() - start


def whole(minute: mst.Audio, minutes: float) -> dict[str, object]:
    rate, samples = minute.sample_rate, minute.waveform.shape[1]
    song = minute.waveform.repeat(1, int(minutes) + 1)[:, : round(minutes * samples)]
    result, seconds = timed(lambda: mst.restyle(mst.Audio(song, rate), STYLE).audio)
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    found: dict[str, object] = {"minutes": minutes, "s": round(seconds, 1), "GB": round(peak_gb, 1)}
    for name, span in (("first", slice(samples)), ("last", slice(-samples, None))):
        before, after = (mst.Audio(wave[:, span], rate) for wave in (song, result.waveform))
        scores = mst.compare(before, after, STYLE).scores
        kept, gained = (scores[score].value for score in ("melody_kept", "style_gained"))
        found[name] = (
            f"kept {kept:.3f}, gained {gained:.3f}, {offset_ms(before, after):.0f} ms late"
        )
    return found


def jobs(minute: mst.Audio) -> dict[str, float]:
    """Each as a multiple of a plain restyle of the same minute."""
    styles = [mst.Style(text) for text in ("harp", "metal", "techno", "organ", "jazz", "reggae")]
    restyle = partial(mst.restyle, minute)
    work = {
        "plain": lambda: restyle(STYLE),
        "10 s region": lambda: restyle(STYLE, mst.EditSettings(start=20, end=30)),
        "loop": lambda: restyle(STYLE, mst.EditSettings(loop=True)),
        "morph": lambda: restyle(mst.Storyboard(styles[:2])),
        "6 shots": lambda: restyle(mst.Storyboard(styles, curve="cut")),
        "3 takes": lambda: mst.restyle_takes(minute, STYLE, takes=3),
    }
    seconds = {name: timed(job)[1] for name, job in work.items()}
    return {name: round(spent / seconds["plain"], 2) for name, spent in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("song", type=Path, help="at least a minute long")
    parser.add_argument("--minutes", nargs="*", type=float, default=[0.5, 1, 2, 4, 10])
    parser.add_argument("--jobs", action="store_true")
    arguments = parser.parse_args()
    song = mst.read_audio(arguments.song)
    minute = mst.Audio(song.waveform[:, : 60 * song.sample_rate].clone(), song.sample_rate)
    whole(minute, 0.1)  # loads every model
    for minutes in arguments.minutes:
        print(whole(minute, minutes), flush=True)
    if arguments.jobs:
        print(jobs(minute))


if __name__ == "__main__":
    main()
