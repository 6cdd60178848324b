"""What the scripts share: a virtual environment that they make themselves, with only Python."""

from __future__ import annotations  # so that an old Python gets as far as being told so

import hashlib
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[1]
IS_WINDOWS = os.name == "nt"


def require_python(minor: int) -> None:
    if sys.version_info < (3, minor):
        found = ".".join(map(str, sys.version_info[:2]))
        sys.exit(f"This needs Python 3.{minor} or later, but it was started with {found}.")


class Environment:
    def __init__(self, folder: Path = ROOT / ".venv") -> None:
        self.folder = folder

    def program(self, name: str) -> Path:
        return self.folder / (f"Scripts/{name}.exe" if IS_WINDOWS else f"bin/{name}")

    def install_project(self, extras: str = "", pins: Sequence[str] = ()) -> None:
        """Install this checkout with `extras`, such as "dev", unless that is already done."""
        require_python(10)
        project = f"{ROOT}[{extras}]" if extras else str(ROOT)
        self.install(extras or "core", "--editable", project, *pins, source=ROOT / "pyproject.toml")

    def install(self, name: str, *arguments: str, source: Path | None = None) -> None:
        """Run `pip install`, unless it last succeeded with these arguments and this `source`."""
        state = repr(arguments).encode() + (source.read_bytes() if source else b"")
        stamp, digest = self.folder / f"installed-{name}", hashlib.sha256(state).digest()
        if stamp.exists() and stamp.read_bytes() == digest:
            return
        print(f"Installing into {self.folder} ({name}); this can take minutes.", file=sys.stderr)
        if not self.program("pip").exists():
            _step([sys.executable, "-m", "venv", self.folder], "Python's venv module")
        _step([self.program("python"), "-m", "pip", "install", "--quiet", *arguments], "pip")
        stamp.write_bytes(digest)

    def run(self, name: str, *arguments: str | Path) -> NoReturn:
        """Hand over to one of the environment's programs, with its exit status and its Ctrl+C."""
        command = [str(self.program(name)), *map(str, arguments)]
        if not IS_WINDOWS:
            os.execv(command[0], command)
        # Windows cannot replace a process. The child gets Ctrl+C too, and is left to finish.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call(command))


def _step(command: Sequence[str | Path], name: str) -> None:
    """Its output goes to standard error, as `mst --json` must print nothing but JSON."""
    try:
        if subprocess.call(command, stdout=sys.stderr):
            sys.exit(f"The set-up stopped because {name} failed; its reason is above.")
    except KeyboardInterrupt:
        sys.exit(130)
