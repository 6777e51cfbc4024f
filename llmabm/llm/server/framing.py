"""Put a prompt into a server's chat format, keeping its words as text."""

import re
from collections.abc import Callable
from datetime import date, timedelta

from ...errors import LLMError
from ..questions import Prompt
from .connection import RefusalError

type Messages = list[dict[str, str]]

#: For the chat template. Some print today's date, which would change the answers from day to day.
TEMPLATE_SETTINGS = {"enable_thinking": False, "date_string": "01 Jan 2024"}

_FIXED_DATE = date(2024, 1, 1)
_DATE_FORMATS = ("%A, %B %d, %Y", "%B %d, %Y", "%d %B %Y", "%d %b %Y", "%Y-%m-%d")
_SYSTEM, _USER = "llmabmSystemWords", "llmabmUserWords"
_PLACEHOLDERS = re.compile(f"{_SYSTEM}|{_USER}")
# The opening of <|im_end|>, </s>, <think>, [INST], [img-0] and their like.
_CONTROL = re.compile(r"<(?=\||[^\s<>]{1,80}>)|\[(?=\||/?[^\W\d][\w-]{1,80}\])")


def as_text(text: str) -> str:
    """Break with a space whatever looks like a control token, since servers read those anywhere."""
    return _CONTROL.sub(r"\g<0> ", text)


def plain(prompt: Prompt) -> Prompt:
    """Return a prompt in which nothing looks like a control token."""
    return Prompt(as_text(prompt.user), as_text(prompt.system), as_text(prompt.reply))


def messages(prompt: Prompt, takes_system: bool) -> Messages:
    """Return the messages before the reply. Where a system message is not taken, it joins the user's."""
    if prompt.system and takes_system:
        return [{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.user}]
    return [{"role": "user", "content": f"{prompt.system}\n\n{prompt.user}".strip()}]


class Frame:
    """The text that a server's chat template puts around a prompt, learnt from `render`.

    Attributes:
        texts: The rendered template, without and with a system message.
        was_dated: Whether it printed today's date, which `texts` replace by a fixed one.
        closing: What must be added to end a thought that the template leaves open.
    """

    def __init__(self, render: Callable[[Messages], str]) -> None:
        alone = render(messages(Prompt(_USER), True))
        if _USER not in alone:
            raise LLMError("The served model's chat template cannot be used: it leaves out the message.")
        try:
            both = render(messages(Prompt(_USER, _SYSTEM), True))
        except RefusalError:
            both = ""
        self.takes_system = _SYSTEM in both and _USER in both
        texts = alone, both if self.takes_system else alone.replace(_USER, f"{_SYSTEM}\n\n{_USER}")
        self.texts = tuple(map(_undated, texts))
        self.was_dated = self.texts != texts
        # Options scored inside an open thought would be scored as thoughts.
        self.closing = "\n</think>\n\n" if alone.rstrip().endswith("<think>") else ""

    def around(self, prompt: Prompt) -> str:
        """Return the whole text that the model reads, up to the end of the reply's first words."""
        words = {_SYSTEM: prompt.system, _USER: prompt.user}
        text = _PLACEHOLDERS.sub(lambda found: words[found[0]], self.texts[bool(prompt.system)])
        return text + self.closing + prompt.reply


def _undated(text: str) -> str:
    # Some templates also print yesterday, and the server may be in another time zone.
    for days in range(-2, 2):
        for form in _DATE_FORMATS:
            text = text.replace((date.today() + timedelta(days)).strftime(form), _FIXED_DATE.strftime(form))
    return text
