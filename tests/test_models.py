"""A pretrained model loads whole, or not at all."""

from pathlib import Path

import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from tiny_painter import save_tiny_language_model

from mst_core import MSTError
from mst_core.features import text
from mst_core.features.language import read_local_model


@pytest.fixture
def encoder(tmp_path, monkeypatch):
    """A folder of links to the text encoder's files, which is loaded in its place."""
    text.embed_sentences(["downloads it"])
    stored, folder = Path(hf_hub_download(text.TEXT_MODEL, "config.json")).parent, tmp_path / "mini"
    folder.mkdir()
    for path in stored.iterdir():
        (folder / path.name).symlink_to(path)
    monkeypatch.setattr(text, "TEXT_MODEL", str(folder))
    monkeypatch.setattr(text, "_encoder", text._encoder.__wrapped__)
    return folder


def test_the_text_encoder_gives_the_vectors_that_transformers_gives():
    from transformers import AutoTokenizer, BertModel

    texts = [
        "Smooth JAZZ, no drums",
        "",
        "café [SEP] 爵士 🎷\x00\u200b",
        "a very long prompt " * 99,
    ]
    inputs = AutoTokenizer.from_pretrained(text.TEXT_MODEL)(
        texts, padding=True, truncation=True, max_length=256, return_tensors="pt"
    )
    expected = BertModel.from_pretrained(text.TEXT_MODEL)(**inputs).last_hidden_state
    tokens, padding = text.embed_tokens(texts)
    assert padding.equal(inputs["attention_mask"] == 0)
    torch.testing.assert_close(tokens[~padding], expected[~padding], atol=2e-5, rtol=0)
    alone = text.embed_tokens(texts[:1])[0][0]
    torch.testing.assert_close(alone, expected[0, : len(alone)], atol=2e-5, rtol=0)


def test_a_text_encoder_that_lacks_a_layer_is_refused(encoder):
    weights = load_file(encoder / "model.safetensors")
    (encoder / "model.safetensors").unlink()
    save_file({n: x for n, x in weights.items() if ".5." not in n}, encoder / "model.safetensors")
    with pytest.raises(MSTError, match=r"^mini could not be loaded, as a file of it is missing or"):
        text.embed_sentences(["jazz"])


def test_a_whole_text_encoder_tells_styles_apart(encoder):
    jazz, metal = text.embed_sentences(["jazz", "metal"])
    assert jazz @ metal < 0.7


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "config.json"])
def test_a_file_that_is_cut_short_gets_a_sentence(name, encoder):
    with (encoder / name).open("rb") as file:
        start = file.read(300)
    (encoder / name).unlink()
    (encoder / name).write_bytes(start)
    with pytest.raises(MSTError, match=r"^mini could not be loaded, as a file of it is missing or"):
        text.embed_sentences(["jazz"])


def test_without_its_vocabulary_every_style_would_sound_alike_so_it_is_refused(encoder):
    for name in ("vocab.txt", "tokenizer.json"):
        (encoder / name).unlink(missing_ok=True)
    with pytest.raises(MSTError, match=r"^mini could not be loaded, as .* is missing"):
        text.embed_sentences(["jazz"])


def test_weights_that_lack_a_layer_are_not_filled_with_random_numbers(tmp_path):
    folder = save_tiny_language_model(tmp_path / "writer")
    read_local_model(folder)
    file = Path(folder, "model.safetensors")
    kept = {name: x.clone() for name, x in load_file(file).items() if "DenseReluDense" not in name}
    save_file(kept, file, {"format": "pt"})
    with pytest.raises(MSTError, match="writer could not be loaded, as some of its weights are"):
        read_local_model(folder)
