"""What the sections say when there is too little to go on."""

FEWEST_FOR_A_PATTERN = 20
REMEDY = "Run more days, or raise the burglary rate."


def too_few(found: int, purpose: str, remedy: str = REMEDY) -> str:
    """Say that a pattern needs more burglaries than there are."""
    return f"Too few burglaries {purpose}: {found:,}, where {FEWEST_FOR_A_PATTERN} are needed. {remedy}"


def counted(number: int, noun: str) -> str:
    """Put a number before a noun."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
