"""Loading models of CLIP's family."""

import json

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from support import DEMO_PICTURE

from mst_core import MSTError
from mst_core.features import clip
from mst_core.features.picture import open_picture

TINY = {
    "embed_dim": 8,
    "vision_cfg": {"image_size": 32, "layers": 1, "width": 16, "head_width": 8, "patch_size": 8},
    "text_cfg": {"width": 8, "heads": 2, "layers": 1},
}


@pytest.fixture
def folder(tmp_path):
    """A tiny model in OpenCLIP's own architecture and format."""
    import open_clip

    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": TINY}))
    with torch.random.fork_rng():
        torch.manual_seed(0)
        save_file(open_clip.CLIP(**TINY).state_dict(), tmp_path / "open_clip_model.safetensors")
    return tmp_path


def test_a_folder_embeds_as_open_clip_itself_does_and_draws_no_random_numbers(folder):
    import open_clip

    picture, state = open_picture(DEMO_PICTURE), torch.get_rng_state()
    ours = clip.load_clip(folder)
    assert torch.equal(torch.get_rng_state(), state)
    theirs, prepare = open_clip.create_model_from_pretrained(f"local-dir:{folder}")
    seen = theirs.encode_image(prepare(picture)[None], normalize=True)
    read = theirs.encode_text(open_clip.tokenize(["a lake"]), normalize=True)
    assert torch.cosine_similarity(ours.embed_pictures([picture]), seen) > 0.995
    torch.testing.assert_close(ours.embed_texts(["a lake"]), read)
    assert ours.see([torch.ones(3, 50, 70)], 64)[0].shape == (1, 8 + 16)


def test_siglip_names_a_colour_at_any_size_and_passes_gradients():
    model, red = clip.load_clip(), Image.new("RGB", (90, 60), "red")
    texts = model.embed_texts(["plain green", "plain red"])
    assert (texts @ model.embed_pictures([red])[0]).argmax() == 1
    levels = clip.pixels(red).movedim(2, 0).requires_grad_()
    likeness = texts @ model.see([levels], 64)[1][0]
    likeness[1].backward()
    assert likeness.argmax() == 1
    assert levels.grad.abs().sum() > 0


def test_an_architecture_and_tag_name_the_repository():
    assert clip._repository("ViT-B-32/laion2b_s34b_b79k") == clip.LAION_MODEL
    assert clip._repository("someone/model") == "someone/model"


@pytest.mark.parametrize("damage", ["missing", "cut short"])
def test_a_model_without_its_weights_is_refused_and_not_left_random(folder, damage):
    weights = folder / "open_clip_model.safetensors"
    weights.unlink() if damage == "missing" else weights.write_bytes(weights.read_bytes()[:-99])
    with pytest.raises(MSTError, match="a file of it is missing or damaged"):
        clip.load_clip(folder)


def test_a_repository_with_only_a_pickle_is_fetched_and_loaded(folder, monkeypatch):
    weights = folder / "open_clip_model.safetensors"
    tensors = {name: x.clone() for name, x in load_file(weights).items()}
    weights.unlink()

    def download(repo, patterns):
        if "open_clip_pytorch_model.bin" in patterns:
            torch.save(tensors, folder / "open_clip_pytorch_model.bin")
        return folder

    monkeypatch.setattr(clip, "download_folder", download)
    assert torch.equal(clip.load_clip("someone/older").network.visual.proj, tensors["visual.proj"])


def test_a_model_that_cannot_be_fetched_is_named_and_not_replaced(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    with pytest.raises(MSTError, match="someone/model could not be downloaded"):
        clip.load_clip("someone/model")
    with pytest.raises(MSTError, match="neither a CLIP model's folder"):
        clip.load_clip("siglip")
