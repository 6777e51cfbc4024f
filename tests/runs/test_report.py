import pandas as pd

from llmabm.extend import Inbox
from llmabm.extend.requests import Request, RequestLog, Wish
from llmabm.extend.review import report
from llmabm.extend.review.store import Store
from llmabm.extend.vocabulary import Vocabulary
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
