"""A frozen language model with a LoRA, and its loss on answers."""

import warnings
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ...features.language import read_local_model
from .teacher import TeacherAnswer

_IGNORED = -100  # a label that `transformers` leaves out of the loss


class Student:
    def __init__(self, llm: str, rank: int, seed: int, device: str | None) -> None:
        from peft import LoraConfig, inject_adapter_in_model

        self.model = read_local_model(llm, device)
        config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear")
        with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "fan_in_fan_out")  # PEFT sets it right by itself
            torch.default_generator.manual_seed(seed)
            inject_adapter_in_model(config, self.model.network)
        self.model.network.eval()  # without dropout, a resumed run equals an unbroken one
        # All that is trained and checkpointed. It is in float32 whatever the model is in.
        trained = [weight for weight in self.model.network.parameters() if weight.requires_grad]
        self.lora = nn.ParameterList(trained).float()

    def answer_tokens(self, example: TeacherAnswer) -> list[int]:
        """The answer's tokens with the end mark, from which the student learns the length."""
        tokenizer = self.model.tokenizer
        text = example.answer if tokenizer.chat_template else f" {example.answer}"
        return [*tokenizer.encode(text, add_special_tokens=False), tokenizer.eos_token_id]

    def summed_loss(self, examples: Sequence[TeacherAnswer]) -> Tensor:
        """The cross-entropy of all the answers' tokens."""
        network = self.model.network
        inputs = [self.model.encode(example.question) for example in examples]
        labels = [self.answer_tokens(example) for example in examples]
        tokens = sum(map(len, labels))
        if not network.config.is_encoder_decoder:
            pairs = list(zip(inputs, labels, strict=True))
            inputs = [asked + answer for asked, answer in pairs]
            labels = [[_IGNORED] * len(asked) + answer for asked, answer in pairs]

        def padded(rows: list[list[int]], filler: int) -> Tensor:
            return pad_sequence(list(map(torch.tensor, rows)), True, filler).to(network.device)

        ids = padded(inputs, -1)
        output = network(
            input_ids=ids.clamp(min=0),
            attention_mask=(ids >= 0).long(),
            labels=padded(labels, _IGNORED),
            use_cache=False,
        )
        return output.loss * tokens

    def factors(self) -> dict[str, Tensor]:
        """The LoRA's two factors for each layer, as a painter's file holds them."""
        from peft.tuners.lora import Linear

        factors: dict[str, Tensor] = {}
        for name, layer in self.model.network.named_modules():
            if isinstance(layer, Linear):
                down = layer.get_parameter("lora_A.default.weight").detach()
                up = (
                    layer.get_parameter("lora_B.default.weight").detach() * layer.scaling["default"]
                )
                if layer.fan_in_fan_out:  # GPT-2 stores its weights transposed
                    down, up = up.T, down.T
                factors |= {f"{name}.down": down, f"{name}.up": up}
        return factors
