import pandas as pd
import pytest

from llmabm.extend import Inbox
from llmabm.extend.requests import Request, RequestLog, Wish
from llmabm.extend.review import report
from llmabm.extend.review.store import Store
from llmabm.extend.vocabulary import Vocabulary
from llmabm.modelling.town_report import sections
from llmabm.models.lockdown import Lockdown
from llmabm.runs.report import sections_of


def test_requests_follow_the_results_and_undrafted_ones_of_one_agent_are_only_counted(tmp_path):
    model, inbox = Lockdown(llm="rules", agents=8, rng=1), Inbox(tmp_path)
    model.run_for(24)
    askers = {"shared": [1, 2], "alone": [1], "lonely": [2], "drafted": [3], "mine": [None]}
    log = RequestLog(vocabulary=Vocabulary.of(model))
    for name, agents in askers.items():
        wishes = [Wish(agent=agent, day=0, words=name) for agent in agents]
        log.requests.append(Request(id=name, text=name, kind="activity", status="waiting", wishes=wishes))
    inbox.drafts.mkdir()
    (inbox.drafts / "drafted.toml").write_text('format = 1\nname = "drafted"\n[state.flowers]\n')
    Store(tmp_path).write_log(log)

    asked = report.section(inbox, model, log)
    assert [each.split()[0] for each in asked.table["Request"]] == ["shared", "drafted", "mine"]
    assert "leaves out 2 requests" in asked.text[-1] and "Used" not in asked.table
    *results, last = sections_of(model, pd.DataFrame(model.daily), asked)
    assert len(results) > 1 and last is asked


@pytest.mark.parametrize(
    ("lockdown_day", "columns", "ending"),
    [
        (None, ["Normal days", "Shock days", "Change"], "on shock days."),
        (
            3,
            ["Normal days", "Shock days", "Lockdown", "Change on shock days", "Change in lockdown"],
            "in lockdown.",
        ),
    ],
)
def test_the_days_of_a_shock_are_not_averaged_with_normal_ones(tmp_path, lockdown_day, columns, ending):
    (path := tmp_path / "strike.toml").write_text(
        'format = 2\nname = "strike"\n[[shock]]\nname = "strike"\nnews = ""\n'
        'start = 1\nend = 3\ncloses = ["school"]'
    )
    model = Lockdown(llm="rules", agents=40, lockdown_day=lockdown_day, feature=[path], rng=1)
    for _ in range(4 * 24):
        model.step()
    section = next(sections(model, pd.DataFrame(model.daily)))
    assert list(section.table.columns[1:]) == columns and section.text[0].endswith(ending)
    school = section.table.set_index("Mean per day").loc["Trips to school (trips a day)"]
    assert school["Shock days"] == 0 < school["Normal days"]
