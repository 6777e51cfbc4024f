"""vLLM, which gives the probability of any token that it is asked about."""

import re
from collections.abc import Sequence
from itertools import batched
from typing import Any

from ..answers import Score, Written
from ..frame import Messages, messages
from ..prefix_store import Tokens
from ..questions import Prompt, Writing
from .connection import Connection, RefusalError
from .dialect import TokenDialect, sampling, too_long, under_schema
from .framing import TEMPLATE_SETTINGS, served_frame

_PROMPTS_PER_REQUEST = 16
_MOST_TOKEN_IDS = 128
# The two ways of scoring read the prompt in other batches, which at 16 bits can move a score this far.
_ROUNDING = 0.25
_TRIAL = Prompt("Is snow cold?")
# vLLM takes whatever is left out from the model's generation_config.json.
_PLAIN_SAMPLING = {
    "top_k": -1,
    "min_p": 0.0,
    "repetition_penalty": 1.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
    "skip_special_tokens": True,
}


class VLLM(TokenDialect):
    """Scores exactly, through /tokenize and /v1/completions."""

    scores = "exact (the prompt_logprobs of each option's tokens)"
    parallel = 16

    def __init__(self, connection: Connection, model: str, api: str) -> None:
        super().__init__(connection, model, api)
        self.name = f"vLLM {connection.ask('/version')['version']}"
        self._context = int(self.post("/tokenize", prompt="a")["max_model_len"])
        self._frame, self.format = served_frame(self._render)
        self._score = self._score_prompts
        if self._can_score_next_tokens():
            self._score = self._score_next_tokens
            self.scores = "exact (the probability of each option's tokens in turn, by logprob_token_ids)"
        cards = connection.ask(f"{api}/models")["data"]
        sources = [str(card.get("root")) for card in cards if card["id"] == model and not card.get("parent")]
        self.is_published = any(re.fullmatch(r"\w[\w.-]*/[\w.-]+", source) for source in sources)

    def tokenize(self, text: str) -> Tokens:
        """Split text into tokens, adding none."""
        return tuple(self.post("/tokenize", prompt=text, add_special_tokens=False)["tokens"])

    def score(self, prompt: Prompt, texts: Sequence[str]) -> list[Score]:
        """Add up the log-probabilities of each option's tokens."""
        options = [self.following(prompt.reply, text) for text in texts]
        head = self._encode(prompt, max(map(len, options)) + 1, "its longest option")
        return [Score(*pair) for pair in zip(self._score(head, options), options, strict=True)]

    def write(self, request: Writing) -> Written:
        """Write, overriding the sampling settings that came with the model."""
        settings = {**sampling(request), **_PLAIN_SAMPLING, **under_schema(request.schema)}
        tokens = self._encode(request.prompt, request.max_tokens, "max_tokens")
        reply = self.complete("/completions", prompt=tokens, max_tokens=request.max_tokens, **settings)
        return Written(reply["choices"][0]["text"], reply["choices"][0]["finish_reason"] == "length")

    def _score_prompts(self, head: Tokens, options: Sequence[Tokens]) -> list[float]:
        """Send the prompt once with each option. `prompt_logprobs` makes the server read all of it again."""
        choices = self._complete_all([head + option for option in options], prompt_logprobs=0)
        places = [choice["prompt_logprobs"][len(head) :] for choice in choices]
        return [
            sum(place[str(token)]["logprob"] for token, place in zip(option, some, strict=True))
            for option, some in zip(options, places, strict=True)
        ]

    def _score_next_tokens(self, head: Tokens, options: Sequence[Tokens]) -> list[float]:
        """Ask what follows each start of an option, which lets the server use its prefix cache."""
        steps = sorted({(option[:n], token) for option in options for n, token in enumerate(option)})
        found: dict[tuple[Tokens, int], float] = {}
        for some in batched(steps, _MOST_TOKEN_IDS):
            starts, ids = list(dict(some)), sorted({token for _, token in some})
            settings = {"logprobs": 0, "logprob_token_ids": ids, "return_tokens_as_token_ids": True}
            choices = self._complete_all([head + start for start in starts], temperature=1, **settings)
            listed = {s: c["logprobs"]["top_logprobs"][0] for s, c in zip(starts, choices, strict=True)}
            found |= {(start, token): listed[start][f"token_id:{token}"] for start, token in some}
        return [sum(found[option[:n], token] for n, token in enumerate(option)) for option in options]

    def _can_score_next_tokens(self) -> bool:
        """Older versions ignore `logprob_token_ids`, and a server can be set to give raw logits."""
        head = self._encode(_TRIAL, 1, "one more")
        options = [self._tokens(word)[:1] for word in ("Yes", "No", "x")]
        try:
            new = self._score_next_tokens(head, options)
        except (RefusalError, LookupError, TypeError):
            return False
        pairs = zip(new, self._score_prompts(head, options), strict=True)
        return all(one <= 0 and abs(one - other) < _ROUNDING for one, other in pairs)

    def _complete_all(self, prompts: Sequence[Tokens], **settings: Any) -> list[Any]:
        choices, settings = [], {**_PLAIN_SAMPLING, **settings}
        for some in batched(prompts, _PROMPTS_PER_REQUEST):
            reply = self.complete("/completions", prompt=some, max_tokens=1, **settings)
            choices += sorted(reply["choices"], key=lambda choice: choice["index"])
        return choices

    def _render(self, said: Messages) -> str:
        return str(self.post("/detokenize", tokens=self._chat(said, True))["prompt"])

    def _chat(self, said: Messages, trial: bool = False) -> Tokens:
        settings = {"add_generation_prompt": True, "chat_template_kwargs": TEMPLATE_SETTINGS}
        return tuple(self.post("/tokenize", trial=trial, messages=said, **settings)["tokens"])

    def _encode(self, prompt: Prompt, room: int, purpose: str) -> Tokens:
        text, rendered = (each[bool(prompt.system)] for each in (self._frame.texts, self._frame.rendered))
        if not text.startswith(rendered):
            tokens = self.tokenize(self._frame.around(prompt))
        else:  # the server's own tokens, which need not survive being turned into text and back
            tokens = self._chat(messages(prompt, self._frame.takes_system))
            tokens += self._tokens(text[len(rendered) :]) if text != rendered else ()
            tokens += self.following("", prompt.reply) if prompt.reply else ()
        if (length := len(tokens) + room) > self._context:
            how = f"it takes {length} tokens with {purpose}, and the context holds {self._context}"
            raise too_long(prompt, how, "raise the server's --max-model-len")
        return tokens
