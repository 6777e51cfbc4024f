"""Find a model's weights as a GGUF file, downloading and converting them once where that is needed."""

from .store import WeightsFile, find_files, find_weights

__all__ = ["WeightsFile", "find_files", "find_weights"]
