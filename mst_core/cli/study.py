"""`mst study`: create, serve, links, add, export and questions."""

import os
import re
import shlex
import subprocess
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ..errors import MSTError
from ..settings import Option
from .common import add_command, add_group, add_options, add_output, progress, values_of

if TYPE_CHECKING:
    from ..study.store import Participant

_HOST, _PORT = "127.0.0.1", 8765
_URL = f"http://{_HOST}:{_PORT}"
_DESIGN = {
    "questions": Option(
        str, "listening, pictures, preferences or a YAML file", "listening", metavar="NAME"
    ),
    "participants": Option(int, "how many people are expected", 15),
    "trials": Option(int, "the most for one person in a session (default: as the questions say)"),
    "overlap": Option(int, "how many people rate each item, at least", 3),
    "seed": Option(int, "repeats the choice of items and their order (default: a secret one)"),
    "keep_loudness": Option(bool, "do not make all sounds equally loud", False),
}


def add_parser(choices: Any) -> None:
    text = "have people rate results in a browser, blind to the system that made them"
    verbs = add_group(choices, "study", "VERB", text)

    def verb(run: Callable[[Namespace], None], text: str, of_study: bool = True) -> ArgumentParser:
        parser = add_command(verbs, run.__name__, run, text)
        if of_study:
            parser.add_argument("folder", type=Path, metavar="DIR", help="the study's folder")
        return parser

    creating = verb(create, "make a study from a table of results", of_study=False)
    creating.add_argument(
        "table", type=Path, help="columns: item, system, session, text, image, source, result"
    )
    add_output(creating, "a new folder for the study")
    serving = verb(serve, "run the participants' page, until Ctrl+C")
    listing = verb(links, "print each participant's link, and how far they have got")
    adding = verb(add, "add participants, and print their links")
    adding.add_argument("count", type=int, nargs="?", default=1, help="how many (default: 1)")
    exporting = verb(export, "write the ratings and their statistics")
    add_output(exporting, "a folder (default: results, inside DIR)", metavar="OUT", default=None)
    exporting.add_argument(
        "--without", type=int, nargs="+", default=(), metavar="N", help="participants to leave out"
    )
    verb(questions, "print shipped questions, to base your own on", of_study=False).add_argument(
        "name", nargs="?", default="listening", help="listening, pictures or preferences"
    )
    add_options(creating, **_DESIGN)
    host = Option(str, "where to listen; 0.0.0.0 lets other machines in", _HOST, metavar="ADDRESS")
    add_options(serving, host=host, port=Option(int, "the port to listen on", _PORT))
    text = "test only this system against the others (default: all pairs)"
    add_options(exporting, against=Option(str, text, metavar="SYSTEM"))
    for parser in (creating, listing, adding):
        text = "where participants reach the server (default: %(default)s)"
        parser.add_argument("--url", type=_address, default=_URL, help=text)


def create(arguments: Namespace) -> None:
    from ..study.create import create_study

    with progress("Copying") as on_step:
        settings = values_of(_DESIGN, arguments)
        study = create_study(arguments.table, arguments.output, on_step=on_step, **settings)
    for session, (systems, items) in study.sessions().items():
        print(f"The {session} session has {items} item(s), from {', '.join(systems)}.")
    _print_links(study.participants(), arguments.url)
    options = _serving_options(arguments.url)
    command = _command("serve", arguments.output, *options or ())
    if options is None:
        print(f"Have a proxy pass {arguments.url} on to {_URL}.")
    print(f"Send each person one link, and start the server: {command}")


def serve(arguments: Namespace) -> None:
    from ..study.server import serve_study

    def on_ready(url: str) -> None:
        # No link is printed, as a server's output often ends up in a log.
        reached = re.sub(r"//(0\.0\.0\.0|\[::\]):", "//THIS-MACHINE:", url)
        command = _command("links", arguments.folder, *([] if url == _URL else ["--url", reached]))
        print(f"Serving at {url} until Ctrl+C. Links: {command}")
        if not re.match(r"http://(127\.|localhost:|\[::1\])", url):
            print("This is plain HTTP: beyond a network that you trust, put HTTPS in front of it.")
        print(end="", flush=True)

    serve_study(arguments.folder, arguments.host, arguments.port, on_ready=on_ready)


def links(arguments: Namespace) -> None:
    from ..study.store import Study

    _print_links(Study(arguments.folder).participants(), arguments.url)


def add(arguments: Namespace) -> None:
    from ..study.store import Study

    _print_links(Study(arguments.folder).add_participants(arguments.count), arguments.url)


def export(arguments: Namespace) -> None:
    from ..study.export import export_study

    settings = {"against": arguments.against, "without": arguments.without}
    print(export_study(arguments.folder, arguments.output, **settings))


def questions(arguments: Namespace) -> None:
    from ..study.questionnaire import read_questions

    print(read_questions(arguments.name), end="")


def _address(typed: str) -> str:
    found = re.fullmatch(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:(\d{1,5}))?(/[^\s#?]*)?", typed)
    if not found or int(found[3] or 0) > 65535:
        raise MSTError(f"url must look like {_URL}, but it is {typed!r}.")
    return typed


def _serving_options(url: str) -> list[str] | None:
    """The options with which `serve` answers at `url`, or None where only a proxy can."""
    parts = urlsplit(url)
    if parts.scheme != "http" or parts.path.strip("/") or parts.port is None:
        return None
    name = parts.hostname or ""
    if name == "localhost":
        host = _HOST
    elif name == "::1" or name.startswith("127."):
        host = name
    else:
        host = "::" if ":" in name else "0.0.0.0"
    return ["--host", host] * (host != _HOST) + ["--port", str(parts.port)] * (parts.port != _PORT)


def _command(*arguments: object) -> str:
    """A line to paste into this system's shell."""
    words = ["mst", "study", *map(str, arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _print_links(participants: Sequence["Participant"], url: str) -> None:
    print("participant  answered  link")
    for one in participants:
        print(f"{one.number:<11}  {f'{one.done}/{one.total}':<8}  {one.link(url)}")
