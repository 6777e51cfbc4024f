"""What the speed benchmarks share."""

from collections.abc import Iterable

from llmabm.llm.chat import ChatFormat
from llmabm.llm.llama import Weights
from llmabm.llm.questions import Prompt
from llmabm.llm.weights import find_weights


def tree_size(model: str, requests: Iterable[tuple[Prompt, Iterable[str]]]) -> int:
    """Count the distinct prefixes that must be decoded. An option's last token never is, so is left out."""
    chat = ChatFormat(Weights(find_weights(model).path, 0))
    prefixes = set()
    for prompt, texts in requests:
        tokens, continuations = chat.encode(prompt, texts)
        for path in (tokens + continuation[:-1] for continuation in continuations):
            prefixes |= {path[:length] for length in range(1, len(path) + 1)}
    return len(prefixes)
