"""Ollama, through its own API: its OpenAI endpoints would cut a long prompt without saying so."""

import json
import re
from collections.abc import Sequence
from typing import Any

from ...errors import LLMError
from ..answers import Score, Written
from ..frame import USER, Messages, messages
from ..questions import Prompt, Writing
from .connection import Connection, RefusalError
from .dialect import Dialect, sampling, too_long
from .estimate import ESTIMATED, LISTED, by_text, estimate
from .framing import served_frame

_FIRST_WITH_LOGPROBS = (0, 12, 11)
_REMEDY = "raise OLLAMA_CONTEXT_LENGTH or the model's num_ctx"
_FIRST_TOKEN = re.compile(r"<[^<>]+>|〈[^〉]+〉|\[\w+\]")
# Overrides the settings that came with the model.
_PLAIN_SAMPLING = {"top_k": 0, "min_p": 0, "repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}


class Ollama(Dialect):
    """Estimates scores from the likeliest tokens, since it can neither score a prompt nor force a token."""

    scores = ESTIMATED
    parallel = 1  # its own default. Questions that take turns would evict each other's prompts

    def __init__(self, connection: Connection, model: str, api: str) -> None:
        super().__init__(connection, model, api)
        version = connection.quote(connection.ask("/api/version")["version"])
        self.name = f"Ollama {version}"
        # A build from source calls itself 0.0.0.
        if (0, 0, 0) < tuple(map(int, re.findall(r"\d+", version)[:3])) < _FIRST_WITH_LOGPROBS:
            raise LLMError(f"{self.name} gives no token probabilities. Upgrade it to 0.12.11 or later.")
        self.sha256 = str(self.served())
        self._frame, self.format = served_frame(self._render)
        if doubled := self._doubled_start():
            self._frame.texts = self.format = tuple(text.removeprefix(doubled) for text in self._frame.texts)

    def served(self) -> object:
        """Return the digest of the model's manifest, which covers its weights, template and settings."""
        models = self.connection.ask("/api/tags")["models"]
        return next((model["digest"] for model in models if model["name"] == self.model), None)

    def score(self, prompt: Prompt, texts: Sequence[str]) -> list[Score]:
        """Estimate each text from the likeliest tokens before each of its words."""

        def likeliest(more: str) -> dict[str, float]:
            options = {"num_predict": 1, "temperature": 0, "stop": []}
            # Nothing is listed if the likeliest token ends the text. Asking for JSON rules that token out.
            for forced in ({}, {"format": "json"}):
                reply = self._generate(prompt, more, options, logprobs=True, top_logprobs=LISTED, **forced)
                if reply.get("logprobs"):
                    return by_text(reply["logprobs"][0]["top_logprobs"])
            raise LLMError(f"{self.name} gives no token probabilities for {self.model}. Use a local model.")

        return estimate(prompt.reply, texts, likeliest)

    def write(self, request: Writing) -> Written:
        """Write, under the schema if there is one."""
        options = {**sampling(request), **_PLAIN_SAMPLING, "num_predict": request.max_tokens}
        schema = {"format": json.loads(request.schema)} if request.schema else {}
        reply = self._generate(request.prompt, "", options, **schema)
        cut = reply["done_reason"] == "length"
        if cut and reply["eval_count"] < request.max_tokens:
            raise too_long(request.prompt, "it leaves no room for max_tokens", _REMEDY)
        return Written(reply["response"], cut)

    def _doubled_start(self) -> str:
        """Return the template's first token if Ollama adds it to a raw prompt too, as 0.30 and later can."""
        if not (start := _FIRST_TOKEN.match(self._frame.rendered[0])):
            return ""
        said = messages(Prompt(USER), True)
        settings: dict[str, Any] = {"stream": False, "options": {"num_predict": 1}}
        in_chat = self.post("/api/chat", messages=said, think=False, **settings).get("prompt_eval_count")
        raw = self.post("/api/generate", prompt=self._frame.rendered[0], raw=True, **settings)
        return start[0] if in_chat and raw.get("prompt_eval_count") == in_chat + 1 else ""

    def _render(self, said: Messages) -> str:
        settings = {"messages": said, "stream": False, "think": False, "_debug_render_only": True}
        reply = self.post("/api/chat", trial=True, options={"num_predict": 1}, **settings)
        if "_debug_info" not in reply:
            raise LLMError(
                f"{self.name} does not show how it words a chat for {self.model}. Use a local model."
            )
        return str(reply["_debug_info"]["rendered_template"])

    def _generate(self, prompt: Prompt, more: str, options: dict[str, Any], **settings: Any) -> Any:
        whole = {"raw": True, "stream": False, "truncate": False, "shift": False}
        text = self._frame.around(prompt) + more
        try:
            reply = self.post("/api/generate", prompt=text, options=options, **whole, **settings)
        except RefusalError as error:
            if "context" in str(error):
                raise too_long(prompt, "it exceeds the context", _REMEDY) from error
            raise
        self.connection.count(reply.get("prompt_eval_count", 0) + reply.get("eval_count", 0))
        return reply
