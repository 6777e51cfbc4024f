"""The neighbourhood's own parts of the report."""

from typing import TYPE_CHECKING

import pandas as pd

import llmabm

from . import figures
from .agents import CANDIDACY, PARTY

if TYPE_CHECKING:
    from .model import Neighbourhood

_SHOWN = 12


def sections(model: "Neighbourhood") -> list[llmabm.Section]:
    """Return them in order."""
    return [_headline(model), _chains(model), _network(model), *_insights(model)]


def when(model: "Neighbourhood", hours: float) -> str:
    """Put a time into a table."""
    return f"{model.calendar.date(int(hours // 24)):%a} {int(hours % 24):02}:00"


def _headline(model: "Neighbourhood") -> llmabm.Section:
    found, host = model.report_results(), model.host.name
    text = f"At first only {host} knew of the party, and only {model.candidate.name} of their own candidacy. "
    if len(model.at_home_by_hour) <= model.party.start:
        text += f"The run ended before the party, which is set for {when(model, model.party.start)}."
    else:
        text += f"Of {found['heard_in_time']} who heard of the party in time, {found['came']} came."
        text += "" if model.host.came else f" {host} did not choose to be at it."
    rows = [
        ("Agents, and days", f"{len(model.neighbours)}, {len(model.daily)}", "25, 2"),
        ("Knew of the party", f"1 to {found['knew_of_party']}", "1 to 13"),
        ("Knew of the candidacy", f"1 to {found['knew_of_candidacy']}", "1 to 8"),
        ("Came, of those who heard", f"{found['came']} of {found['heard_in_time']}", "5 of 12"),
        (
            "Network density",
            f"{found['density_before']:.3f} to {found['density_after']:.3f}",
            "0.167 to 0.74",
        ),
    ]
    note = (
        "The figures of Park et al. (2023) are second-hand. Here an agent knows something if it is in its "
        "memory, and two agents have a tie once they have talked. The network's starting density is an "
        "input, not a result."
    )
    table = pd.DataFrame(rows, columns=["", "This run", "Park et al."])
    return llmabm.Section("The party", [text, note], figures.spread(model, (PARTY, CANDIDACY)), table)


def _chains(model: "Neighbourhood") -> llmabm.Section:
    society, rows = model.society, []
    told = society.to_frame().query("topic == @PARTY").drop_duplicates("listener")
    kinds = model.town.places.set_index("id")["label"]
    for message in told.itertuples():
        chain = " > ".join(society.memory_of(each).name for each in society.chain(message.listener, PARTY))
        listener = society.memory_of(message.listener).agent
        where = "by phone" if pd.isna(message.place) else kinds[message.place]
        rows.append((listener.name, listener.role, when(model, message.time), where, chain, listener.came))
    table = pd.DataFrame(rows, columns=["Who", "Role", "First heard", "Where", "Chain", "Came"])
    table["Came"] = table["Came"].map({True: "yes", False: "no"})
    text = (
        "Each arrow is the conversation in which someone first heard of the party. Later ones are left out."
    )
    if not rows:
        return llmabm.Section("Who heard from whom", "Nobody was told of the party.")
    return llmabm.Section("Who heard from whom", text, figures.chains(model), table)


def _network(model: "Neighbourhood") -> llmabm.Section:
    found, new = model.report_results(), len(model.society.graph.edges) - len(model.first_ties.edges)
    text = (
        f"There were {found['conversations']:,} conversations, in which {found['messages']:,} things were "
        f"said, and they made {new:,} new ties."
    )
    return llmabm.Section("The network before and after", text, figures.networks(model))


def _insights(model: "Neighbourhood") -> list[llmabm.Section]:
    rows = [
        (
            memory.name,
            when(model, record.time),
            record.text,
            " ".join(memory[n].text for n in record.evidence),
        )
        for memory in (life.memory for life in model.minds.lives)
        for record in memory
        if record.kind == "reflection"
    ]
    text = (
        f"These are the first {min(_SHOWN, len(rows))} of {len(rows)} insights. Nothing checks that they "
        "follow from the agent's memories."
    )
    table = pd.DataFrame(rows[:_SHOWN], columns=["Who", "When", "Insight", "Evidence"])
    return [llmabm.Section("What they concluded", text, table=table)] if rows else []
