"""A language model: one that runs here, or an OpenAI-compatible server that the user names."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol
from urllib.parse import urlsplit

from ..errors import MSTError
from ..options import KEY_VARIABLE

LANGUAGE_MODEL = "google/flan-t5-large"
SERVER_VARIABLE = (
    "MST_LLM_SERVER"  # for nodes: a shared workflow must not choose where the key goes
)
_TIMEOUTS_S = (10, 300)  # to connect, and to answer: a local server may first load its model
_TERSE = "\n\n(Answer with your choice alone.)"  # a chat model would rather write a sentence
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_RETRIES, _BACKOFF_S = 5, 1.0


class LanguageModel(Protocol):
    """Decoding is greedy, so a prompt repeats its answer, unless a server refuses that."""

    @property
    def name(self) -> str:
        """What labels are credited to. It holds no address, folder or key."""

    def complete(self, prompt: str, max_tokens: int) -> str:
        """The answer. A server is not held to `max_tokens`, which would count its reasoning too."""

    def choose(self, prompt: str, options: Sequence[str]) -> str | None:
        """The one of `options` that answers the prompt, or None if the model names no single one."""


def load_language_model(
    model: str | None = None, *, server: str | None = None, device: str | None = None
) -> LanguageModel:
    """`model` is a Hugging Face name or a folder, or with `server` that server's name for it."""
    if server is None:
        return _load_local(model or LANGUAGE_MODEL, device)
    if not model:
        raise MSTError("A language model server needs the name of one of its models; add --llm.")
    return ServerModel(model, server)


@dataclass(frozen=True, eq=False)
class LocalModel:
    """A `transformers` model, either encoder-decoder or causal."""

    name: str
    tokenizer: Any
    network: Any

    def complete(self, prompt: str, max_tokens: int) -> str:
        tokens = self._generate(self.encode(prompt), max_new_tokens=max_tokens)
        return self.tokenizer.decode(tokens, skip_special_tokens=True).strip()

    def choose(self, prompt: str, options: Sequence[str]) -> str | None:
        """Decoding may only spell an option, and stops as soon as one is left."""
        asked = self.encode(prompt + _TERSE if self.tokenizer.chat_template else prompt)
        skip = self._answer_start(asked)
        # A chat model starts its answer with a capital, and a plain one with a space.
        end = self.tokenizer.eos_token_id
        spellings = {
            (*self.tokenizer.encode(form, add_special_tokens=False), end): option
            for option in options
            for form in (option, option[:1].upper() + option[1:], f" {option}")
        }

        def left(tokens: Any) -> list[tuple[int, ...]]:
            said = tuple(tokens[skip:].tolist())
            return [spelling for spelling in spellings if spelling[: len(said)] == said]

        def is_decided(batch: Any, *_: Any, **__: Any) -> Any:
            return batch.new_tensor([len({spellings[s] for s in left(batch[0])}) == 1]).bool()

        answer = self._generate(
            asked,
            max_new_tokens=max(map(len, spellings)),
            prefix_allowed_tokens_fn=lambda _, said: [s[len(said) - skip] for s in left(said)],
            stopping_criteria=[is_decided],
        )
        return next(o for s, o in spellings.items() if list(s[: len(answer)]) == answer)

    def encode(self, prompt: str) -> list[int]:
        """The prompt as one turn of the user's, which no marker inside it can end."""
        for marker in self.tokenizer.added_tokens_decoder.values():
            if marker.special:
                prompt = prompt.replace(marker.content, " ")
        if not self.tokenizer.chat_template:
            return self.tokenizer.encode(prompt)
        turn = self.tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}],
            add_generation_prompt=True,
            tokenize=False,
            enable_thinking=False,
        )
        return self.tokenizer.encode(turn, add_special_tokens=False)

    def _answer_start(self, asked: list[int]) -> int:
        return 1 if self.network.config.is_encoder_decoder else len(asked)

    def _generate(self, asked: list[int], **options: Any) -> list[int]:
        import torch

        inputs = torch.tensor([asked], device=self.network.device)
        tokens = self.network.generate(
            input_ids=inputs,
            attention_mask=torch.ones_like(inputs),
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,  # some models ship one, which counts against the prompt's words
            **options,
        )
        return tokens[0, self._answer_start(asked) :].tolist()


def is_hub_name(model: str) -> bool:
    """Whether it is an owner/name on Hugging Face, and cannot be taken for a folder here."""
    return bool(re.fullmatch(r"\w[\w-]*/\w[\w.-]*", model)) and not os.path.exists(model)


def read_local_model(model: str, device: str | None = None) -> LocalModel:
    """A copy of the caller's own, which may be changed."""
    import transformers

    from ..weights import find_device, pretrained, pretrained_part, pretrained_tokenizer

    place = find_device(device)
    config = pretrained_part(transformers.AutoConfig, model, trust_remote_code=False)
    kind = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
    network = pretrained(getattr(transformers, kind), model, trust_remote_code=False)
    tokenizer = pretrained_tokenizer(model, network)
    name = os.path.basename(os.path.abspath(model)) if os.path.isdir(model) else model
    return LocalModel(
        name, tokenizer, (network.float() if place.type == "cpu" else network).to(place)
    )


_load_local = lru_cache(maxsize=1)(read_local_model)


class ServerModel:
    """A model behind `server`/chat/completions, with the key in `KEY_VARIABLE` if it needs one."""

    def __init__(self, name: str, server: str) -> None:
        import requests
        from requests.adapters import HTTPAdapter, Retry

        self.name, self._url = name, _endpoint(server)
        self._sampling: dict[str, Any] = {"temperature": 0}
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not re.fullmatch(r"[!-~]*", self._key):
            raise MSTError(f"{KEY_VARIABLE} holds a space or a character that no key has.")
        retry = Retry(
            _RETRIES,
            connect=0,
            read=1,
            allowed_methods=["POST"],
            status_forcelist=[429, 500, 502, 503, 504],
            backoff_factor=_BACKOFF_S,
            raise_on_status=False,
        )
        self._session = requests.Session()
        self._session.mount(self._url, HTTPAdapter(max_retries=retry))
        # What is meant for this machine must not travel by way of a proxy.
        self._session.trust_env = urlsplit(self._url).hostname not in _THIS_MACHINE

    def complete(self, prompt: str, max_tokens: int) -> str:
        request = {"model": self.name, "messages": [{"role": "user", "content": prompt}]}
        sampling = self._sampling
        response = self._post(request | sampling)
        is_refused = response.status_code in (400, 422)
        if sampling and is_refused and "temperature" in response.text.lower():
            self._sampling = {}  # reasoning models take only their own temperature
            response = self._post(request)
        if response.status_code in (401, 403):  # their bodies may quote a part of the key
            raise MSTError(f"{self._url} refused access; put a valid key in {KEY_VARIABLE}.")
        if response.status_code != 200:
            said = response.text.replace(self._key, "...") if self._key else response.text
            raise MSTError(
                f"{self._url} answered {response.status_code} for the model {self.name} "
                f"({' '.join(said.split())[:200]!r}); check the address and the model's name."
            )
        try:
            answer = response.json()["choices"][0]["message"]["content"] or ""
            return answer.rpartition("</think>")[2].strip()
        except (ValueError, LookupError, TypeError, AttributeError):
            raise MSTError(
                f"{self._url} did not answer as an OpenAI-compatible server does; "
                "its address usually ends in /v1."
            ) from None

    def choose(self, prompt: str, options: Sequence[str]) -> str | None:
        answer = self.complete(prompt + _TERSE, 16)
        named = [option for option in options if _bare(option) == _bare(answer.split("\n")[0])]
        named = named or [option for option in options if _bare(option) in _bare(answer)]
        return named[0] if len(named) == 1 else None

    def _post(self, request: dict[str, Any]) -> Any:
        try:
            return self._session.post(
                self._url, json=request, auth=self._sign, timeout=_TIMEOUTS_S, allow_redirects=False
            )
        except OSError:  # the cause is left off, as it carries the request and so the key
            raise MSTError(f"{self._url} does not answer; check that the server runs.") from None

    def _sign(self, request: Any) -> Any:
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"
        return request


def _endpoint(server: str) -> str:
    # The address is not quoted back, because a mistaken one may hold a key.
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d+)?(/[^\s?#@]*)?", server, re.I):
        raise MSTError(
            "The language model server must be an address like http://localhost:11434/v1, "
            f"with any key in {KEY_VARIABLE} and not in the address."
        )
    return server.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"


def _bare(text: str) -> str:
    """Words alone, with a space on each side, so that "**Hip-Hop**." holds " hip hop "."""
    words = re.findall(r"[^\W_]+", text.casefold())
    return f" {' '.join(words)} "
