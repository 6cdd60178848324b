"""How many held-out wishes the starter obeys: python benchmarks/wishes.py

Each wish in wishes.json restyles eight bars that have all four parts, and is obeyed if all of its
checks hold for what was played. The file defines the checks. It was written before the parser, and
is model-labelled. Do not tune the parser on it: tests/wishes.txt is for that.
"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mst_core import Style
from mst_core.backbones.starter.backbone import Starter
from mst_core.backbones.starter.wishes import read_wishes
from mst_core.leadsheet import PARTS
from mst_core.transfer import Restyled

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from known_band import balance_db, parts, players, restyler

WISHES = Path(__file__).with_suffix(".json")
AUDIBLE_DB = 1.5


def holds(check: Mapping[str, Any], style: str, play: Callable[[str], Restyled]) -> bool:
    result, part, choices = play(style), check.get("part"), set(check.get("any_of", ()))
    match check["check"]:
        case "plays":
            return set() < players(result, part) <= choices
        case "does_not_play":
            own = {one.instrument for one in result.arrangement.tracks if one.part == part}
            return own.isdisjoint(check["none_of"])
        case "present":
            return bool(players(result) & choices)
        case "absent":
            return players(result).isdisjoint(check["none_of"])
        case "only":
            return players(result) <= choices
        case "silent":
            return parts(result).isdisjoint(check["parts"])
        case "sounds":
            return parts(result).issuperset(check["parts"])
        case "louder" | "quieter":
            plain = play(check["than"])
            change_db = balance_db(result, part) - balance_db(plain, part)
            is_heard = part in parts(result) & parts(plain)
            return (
                is_heard and (change_db if check["check"] == "louder" else -change_db) >= AUDIBLE_DB
            )
        case "kit":
            return set() < players(result, "drums") <= choices
        case "same_band":
            return all(players(result, one) == players(play(check["as"]), one) for one in PARTS)
        case "told":
            # Only the parser's own notes count, and a typo that it mended is no complaint.
            own = [note for note in read_wishes(Style(style)).notes if not note.startswith("Read ")]
            told = " ".join(note for note in own if note in result.notes).casefold()
            return any(words.casefold() in told for words in choices)
        case "either":
            return any(holds(one, style, play) for one in check["of"])
    raise ValueError(f"Unknown check: {check['check']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--failures", action="store_true", help="show each wish that is not obeyed")
    parser.add_argument("--no-parser", action="store_true", help="leave the words to the flow")
    arguments = parser.parse_args()
    Starter.reads_wishes = not arguments.no_parser
    with TemporaryDirectory() as folder:
        restyle = restyler(Path(folder) / "song.mid", bars=8)
    play = lru_cache(maxsize=4)(partial(restyle, seed=arguments.seed))
    asked, obeyed = Counter[str](), Counter[str]()
    for wish in json.loads(WISHES.read_text(encoding="utf-8"))["wishes"]:
        failed = [check for check in wish["checks"] if not holds(check, wish["style"], play)]
        asked[wish["kind"]] += 1
        obeyed[wish["kind"]] += not failed
        if failed and arguments.failures:
            print(f"{wish['style']!r} fails {failed}\n{play(wish['style'])}\n")
    for kind, count in asked.items():
        print(f"{kind}: {obeyed[kind]} of {count}")
    print(f"all: {obeyed.total()} of {asked.total()}")


if __name__ == "__main__":
    main()
