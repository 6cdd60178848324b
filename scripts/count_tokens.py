"""Count words in CLIP's tokens, for mst_core/painting/tokens.py. Run it after adding to the catalogue.

python scripts/count_tokens.py ComfyUI/comfy/sd1_tokenizer
"""

import json
import re
import sys
from pathlib import Path

from transformers import CLIPTokenizer

from mst_core.painting import catalogue, moods
from mst_core.painting.tokens import COUNTS, ENDINGS, english_words


def main(tokenizer_folder: str) -> None:
    tokenizer = CLIPTokenizer.from_pretrained(tokenizer_folder)

    def counts(words: list[str]) -> list[int]:
        return [len(ids) for ids in tokenizer(words, add_special_tokens=False)["input_ids"]]

    english = {ending: english_words(ending) for ending in ENDINGS}
    paths = [*catalogue.TABLES.glob("*.csv"), Path(moods.__file__)]
    text = "\n".join(path.read_text("utf-8") for path in paths)
    ours = sorted({"'s", *re.findall("[a-z]+", text.lower())}.difference(*english.values()))
    digits = {ending: "".join(map(str, counts(words))) for ending, words in english.items()}
    assert all(len(digits[ending]) == len(english[ending]) for ending in ENDINGS)
    stored = {"ours": dict(zip(ours, counts(ours), strict=True)), "by_ending": digits}
    COUNTS.write_text(json.dumps(stored, indent=0) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
