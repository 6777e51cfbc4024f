"""The scenario's wording, from prompts/lockdown/words.toml."""

from pydantic import BaseModel


class Ranges(BaseModel):
    """Phrasings of how far to go."""

    near: tuple[str, ...]
    across_town: tuple[str, ...]
    out_of_town: tuple[str, ...]


class Words(BaseModel):
    """What is put into the templates."""

    news: str
    weekday: str
    weekend: str
    alone: str
    together: str
    roles: dict[str, str]
    ranges: Ranges

    def household(self, size: int) -> str:
        """Say whether someone lives alone."""
        return self.alone if size == 1 else self.together

    def role(self, name: str) -> str:
        """Describe a role, so that it follows "You are"."""
        return self.roles.get(name) or f"{'an' if name[0].lower() in 'aeiou' else 'a'} {name}"


class PersonaWords(BaseModel):
    """The words for each job, and for each level of each attitude."""

    jobs: dict[str, str] = {}
    attitudes: dict[str, dict[str, str]] = {}


def clock(hour: int) -> str:
    """Say an hour as people do."""
    return {0: "midnight", 12: "noon"}.get(hour) or f"{hour % 12} {'am' if hour < 12 else 'pm'}"
