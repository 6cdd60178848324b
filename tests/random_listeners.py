"""VGGish, CNN14 and CLIP with random weights, saved as their authors' files are laid out."""

import string
from itertools import pairwise

import numpy as np
import torch
from support import seeded

VGGISH_CONVOLUTIONS = (0, 3, 6, 8, 11, 13)


def _weight(generator, *shape):
    """Scaled so that activations keep their size. A short pattern repeats, which is quick to draw."""
    count = int(np.prod(shape))
    pattern = torch.randn(100_003, generator=generator) * (2 * shape[0] / count) ** 0.5
    return pattern.repeat(count // len(pattern) + 1)[:count].view(shape)


def save_vggish(path):
    generator, tensors = seeded(), {}
    widths = pairwise((1, 64, 128, 256, 256, 512, 512))
    shapes = {
        f"features.{number}": (after, before, 3, 3)
        for number, (before, after) in zip(VGGISH_CONVOLUTIONS, widths, strict=True)
    }
    shapes |= {"embeddings.0": (4096, 12288), "embeddings.2": (4096, 4096)}
    for name, shape in (shapes | {"embeddings.4": (128, 4096)}).items():
        tensors[f"{name}.weight"] = _weight(generator, *shape)
        tensors[f"{name}.bias"] = 0.1 * torch.randn(shape[0], generator=generator)
    torch.save(tensors, path, _use_new_zipfile_serialization=False)
    return tensors


def save_cnn14(path):
    generator, tensors = seeded(), {}

    def batch_norm(name, width, mean=0.0, variance=1.0):
        draw = lambda: 0.1 * torch.randn(width, generator=generator)  # noqa: E731
        tensors[f"{name}.weight"], tensors[f"{name}.bias"] = 1 + draw(), draw()
        tensors[f"{name}.running_mean"] = mean + draw()
        tensors[f"{name}.running_var"] = variance + draw()
        tensors[f"{name}.num_batches_tracked"] = torch.tensor(7)

    for part in ("real", "imag"):
        tensors[f"spectrogram_extractor.stft.conv_{part}.weight"] = torch.zeros(257, 1, 512)
    tensors["logmel_extractor.melW"] = torch.zeros(257, 64)
    batch_norm("bn0", 64, mean=-30, variance=400)
    for number, (before, after) in enumerate(pairwise((1, 64, 128, 256, 512, 1024, 2048)), 1):
        for layer, inputs in ((1, before), (2, after)):
            name = f"conv_block{number}.conv{layer}.weight"
            tensors[name] = _weight(generator, after, inputs, 3, 3)
            batch_norm(f"conv_block{number}.bn{layer}", after)
    for name, width in (("fc1", 2048), ("fc_audioset", 527)):
        tensors[f"{name}.weight"] = _weight(generator, width, 2048)
        tensors[f"{name}.bias"] = 0.1 * torch.randn(width, generator=generator)
    sampler = {"indexes_per_class": [np.arange(5)], "queue": [np.int64(3)], "pointers": [0]}
    stored = {"iteration": 1, "model": tensors, "sampler": sampler}
    torch.save(stored, path, _use_new_zipfile_serialization=False)
    with open(path, "r+b") as file:  # NumPy 1 wrote the real file, under its own module names
        content = file.read()
        file.seek(0)
        file.write(content.replace(b"cnumpy._core.multiarray\n", b"cnumpy.core.multiarray\n"))
        file.truncate()
    return tensors


def save_clip(folder):
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import CLIPConfig, CLIPModel, PreTrainedTokenizerFast

    vocabulary = {sign: number for number, sign in enumerate("^#%@" + string.ascii_lowercase)}
    letters = Tokenizer(models.BPE(vocabulary, [], unk_token="#"))
    letters.pre_tokenizer = pre_tokenizers.Whitespace()
    letters.post_processor = processors.TemplateProcessing(
        single="^ $A @", special_tokens=[("^", 0), ("@", 3)]
    )
    names = ["input_ids", "attention_mask"]
    PreTrainedTokenizerFast(
        tokenizer_object=letters, pad_token="#", model_max_length=77, model_input_names=names
    ).save_pretrained(folder)
    tiny = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    tiny["num_attention_heads"] = 2
    text = tiny | {"vocab_size": 30, "bos_token_id": 0, "eos_token_id": 3}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        vision = tiny | {"image_size": 64}
        config = CLIPConfig(text_config=text, vision_config=vision, projection_dim=8)
        CLIPModel(config).save_pretrained(folder)
    return folder
