"""Language models with seeded random weights and a vocabulary of a few words."""

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import (
    GPT2Config,
    GPT2LMHeadModel,
    PreTrainedTokenizerFast,
    T5Config,
    T5ForConditionalGeneration,
)

WORDS = "<pad> </s> <unk> , a red fox on pale ice iconography color lighting composition textures"


def save_tiny_language_model(folder, kind="t5", width=32):
    vocabulary = {word: index for index, word in enumerate(WORDS.split())}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    marks = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **marks).save_pretrained(folder)
    shared = {"vocab_size": len(vocabulary), "pad_token_id": 0, "eos_token_id": 1}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        if kind == "t5":
            sizes = {"d_model": width, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
            network = T5ForConditionalGeneration(
                T5Config(decoder_start_token_id=0, **sizes, **shared)
            )
        else:
            sizes = {"n_embd": width, "n_layer": 1, "n_head": 2, "initializer_range": 0.2}
            network = GPT2LMHeadModel(GPT2Config(bos_token_id=1, **sizes, **shared))
            network.transformer.wpe.weight.data.zero_()  # or each length of question is learnt anew
    network.save_pretrained(folder)
    return str(folder)
