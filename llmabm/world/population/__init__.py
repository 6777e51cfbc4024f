"""The people of a town: drawn from shares, fitted to small-area counts, or listed one by one."""

from .build import Person, populate
from .shares import DEFAULT_SHARES

__all__ = ["DEFAULT_SHARES", "Person", "populate"]
