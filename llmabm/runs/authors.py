"""Which language model drafted a run's extensions."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import InputError, StorageError
from ..extend.draft.author import DEFAULT_AUTHOR
from ..extend.requests import RequestLog, read_stored
from ..llm.scheduler import DEFAULT_MODEL


def author_of(record: Mapping[str, Any]) -> str | None:
    """Return the author model that a run's settings lead to. A run on rules has none."""
    own = (record.get("model") or {}).get("name")
    if own in (None, "rules"):
        return None
    # Version 0.1 had no default author, so the run's own model wrote its drafts.
    has_default = own == DEFAULT_MODEL and not record.get("versions", {}).get("llmabm", "").startswith("0.1.")
    return str(record.get("author_llm") or (DEFAULT_AUTHOR if has_default else own))


def drafts_of(run: Path, record: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the `author` and the `sha256` of each draft that was made in a run, by its request's name."""
    with suppress(InputError, StorageError):  # results must still open, and then name no author
        requests = read_stored(run / "requests" / "requests.json", RequestLog).requests
        author = author_of(record)
        return {x.id: {"author": author, "sha256": x.draft_sha256} for x in requests if x.drafts}
    return {}
