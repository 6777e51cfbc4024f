"""Language models behind an HTTP server: llama-server, vLLM, Ollama and others that follow OpenAI's API."""

from .backend import ServerBackend

__all__ = ["ServerBackend"]
