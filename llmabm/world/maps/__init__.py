"""Get a town: one that is bundled, one imported earlier, or a new one from map files."""

from .loading import bundled_towns, import_town, load_town

__all__ = ["bundled_towns", "import_town", "load_town"]
