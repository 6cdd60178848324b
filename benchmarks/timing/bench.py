"""Taking figures, each in a process of its own, and saving them as they come.

This process imports nothing large, because a child's peak memory starts from its parent's.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

from .features import ROOT, STYLES

_WARM_UP_S = 10.0
Figures = dict[str, Any]  # holds "missing", with the reason, if they could not be taken


class Bench:
    def __init__(self, arguments: Namespace, folder: Path) -> None:
        self.arguments, self.has_failed, self._folder = arguments, False, folder
        self._taken: dict[str, Figures] = {}

    def feature(self, name: str, route: str, seconds: float) -> Figures:
        if route == "node":
            return self.on_server(route, feature=name, cases=self.cases(seconds))
        return self.take(route, feature=name, cases=self.cases(seconds))

    def peer(self, name: str, seconds: float, cases: list | None = None) -> Figures:
        soundfont = str(self.arguments.soundfont.absolute())
        return self.take("peer", name=name, soundfont=soundfont, cases=cases or self.cases(seconds))

    def on_server(self, job: str, **options: Any) -> Figures:
        if not os.environ.get("COMFYUI_PATH"):
            return {"missing": "skipped: needs COMFYUI_PATH"}
        return self.take(job, host=os.path.abspath(os.environ["COMFYUI_PATH"]), **options)

    def cases(self, seconds: float, warm_runs: int = 0) -> list[tuple[str, str, float, str]]:
        """The fields of a `Case` for the first run, and for each warm one.

        With `warm_runs`, there are so many, after a short first run and with nothing to score.
        """
        repeats = warm_runs or self.arguments.repeats or (3 if seconds <= 60 else 1)
        lengths = [min(seconds, _WARM_UP_S) if warm_runs or self.arguments.warm_only else seconds]
        sides = 2 if "score" in self.arguments.features and not warm_runs else 1
        lengths += [seconds] * repeats
        clips = [
            [self._folder / f"{length:g}s-{run}{side}.wav" for side in "ab"]
            for run, length in enumerate(lengths)
        ]
        if wanted := [
            (str(path), length, 2 * run + side)
            for run, length in enumerate(lengths)
            for side, path in enumerate(clips[run][:sides])
            if not path.exists()
        ]:
            songs = [str(song.absolute()) for song in self.arguments.songs]
            if reason := self._child("clips", {"songs": songs, "wanted": wanted}).get("missing"):
                raise SystemExit(f"The songs could not be read ({reason}).")
        return [
            (str(clips[run][0]), str(clips[run][1]), length, STYLES[run % len(STYLES)])
            for run, length in enumerate(lengths)
        ]

    def take(self, job: str, **options: Any) -> Figures:
        """What `job` of the worker reports. Rows that need the same figures share them."""
        key = json.dumps([job, options])
        if key not in self._taken:
            found = self._taken[key] = self._child(job, options)
            if self.arguments.warm_only:
                found.pop("cold_s", None)
            label = {"job": job, "of": options.get("feature") or options.get("name")}
            label["seconds"] = options["cases"][-1][2] if "cases" in options else None
            line = json.dumps({k: v for k, v in label.items() if v} | found)
            print(line, file=sys.stderr, flush=True)
            if self.arguments.save:
                with self.arguments.save.open("a") as file:
                    print(line, file=file)
        return self._taken[key]

    def _child(self, job: str, options: dict[str, Any]) -> Figures:
        paths = [ROOT, ROOT / "benchmarks", ROOT / "tests"]
        paths += map(Path, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            own = {
                "PYTHONPATH": os.pathsep.join(str(path.absolute()) for path in paths),
                "MST_CACHE": folder,  # or one route would find what another had worked out
            }
            python = self.arguments.peer_python if job == "peer" else sys.executable
            command = [python, "-m", "timing.worker", job, json.dumps(options)]
            log, launched = Path(folder, "log"), time.time()
            with log.open("w") as out:
                status = subprocess.call(
                    command, cwd=folder, env=os.environ | own, stdout=out, stderr=out
                )
            ended = time.time()
            if status:
                self.has_failed = True
                print(log.read_text(errors="replace")[-2000:], file=sys.stderr)
                return {"missing": f"failed with status {status}"}
            found = json.loads(Path(folder, "figures.json").read_text())
        done_at = found.pop("done_at")
        if first_at := found.pop("first_at", None):  # a command's user also waits for it to exit
            found["cold_s"] = first_at - launched + (ended - done_at) * (job == "cli")
        return found
