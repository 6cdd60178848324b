from typing import Any


def add_parser(choices: Any) -> None:
    pass
