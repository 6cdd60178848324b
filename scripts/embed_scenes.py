"""Embeds the scenes that pictures are matched to: python scripts/embed_scenes.py"""

from transformers import AutoConfig

from mst_core.cache import digest
from mst_core.features import reading
from mst_core.features.clip import load_clip
from mst_core.features.text import embed_sentences
from mst_core.features.vision import VIT_MODEL
from mst_core.weights import save_weights

SCALE = 10.0  # log odds for each unit of MiniLM's cosine


def main() -> None:
    names = AutoConfig.from_pretrained(VIT_MODEL).id2label
    classes = embed_sentences([names[index] for index in range(len(names))])
    likeness = classes @ embed_sentences(reading.EXAMPLES).T
    tensors = {
        "texts": load_clip().embed_texts(reading.TEXTS).half(),
        "classes": reading.by_scene((SCALE * likeness).softmax(dim=1)).half(),
    }
    save_weights(
        tensors,
        reading.SHIPPED,
        kind=reading.KIND,
        version=reading.VERSION,
        texts=digest(reading.TEXTS),
    )


if __name__ == "__main__":
    main()
