"""Stand-ins for hosted services, each with the habits that its documentation describes."""

import json
import re
from itertools import cycle

import pytest
from servers import Reply

import llmabm
from llmabm import InputError, LLMError, Prompt
from llmabm.llm.ledger import Ledger
from llmabm.llm.questions import Choice, Writing

CHAT = "/v1/chat/completions"
PLAN = Prompt("You are retired. What do you do?", "Answer as that person would.", "I will")
OPTIONS = ["rest", "work"]
STANDARD = {"model", "messages", "max_tokens", "max_completion_tokens", "temperature", "top_p", "stop", "n"}
STANDARD |= {"seed", "response_format", "reasoning_effort", "logprobs", "top_logprobs"}
LISTING = {"data": [{"id": "small"}, {"id": "large"}]}


def error(status, message, **more):
    return Reply(status, {"error": {"message": message, **more}})


def choice(content, reason="stop", **more):
    return {"message": {"content": content, **more}, "finish_reason": reason}


def is_pick(body):
    return "one of these" in body["messages"][-1]["content"]


def service(refuses=lambda body: None, *, thinks=lambda body: 0, fenced=False, several=True, model=None):
    """A model that takes the first option by the alphabet, and is sunny."""

    def chat(body):
        if body.get("stop") == []:
            return error(400, "[] is too short - 'stop'")
        if refusal := refuses(body):
            return refusal if isinstance(refusal, Reply) else error(400, refusal)
        wants_json = is_pick(body) or "JSON" in body["messages"][-1]["content"]
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema", {})
        options = schema.get("properties", {}).get("answer", {}).get("enum", OPTIONS)
        text = json.dumps({"answer": min(options)}) if wants_json else "Sunny.\nWarm."
        said = choice(f"Here it is:\n```json\n{text}\n```" if fenced and wants_json else text)
        if (thought := thinks(body)) >= body.get("max_tokens", body.get("max_completion_tokens")):
            said = choice(None, "length")
        choices = [said] * (body.get("n", 1) if several else 1)
        usage = {
            "prompt_tokens": len(json.dumps(body["messages"])) // 4,
            "completion_tokens": 6 * len(choices),
        }
        usage["completion_tokens_details"] = {"reasoning_tokens": thought}
        return {"model": model or body["model"], "choices": choices, "usage": usage}

    return chat


def openai(body):
    for name in body.keys() - (STANDARD - {"max_tokens", "stop", "top_p", "n", "logprobs"}):
        return f"Unsupported parameter: '{name}' is not supported with this model."
    if body.get("temperature", 1) != 1 or body.get("reasoning_effort") == "none":
        return "Unsupported value."
    return None


def anthropic(body):
    if body.get("n", 1) != 1 or {"temperature", "top_p"} <= body.keys():
        return "`temperature` and `top_p` cannot both be specified, and n must be 1."
    return any(stop.isspace() for stop in body.get("stop", ())) and "Stop sequences must hold non-whitespace."


def gemini(body):
    for name in body.keys() - (STANDARD - {"seed", "logprobs"}):
        return Reply(400, [{"error": {"code": 400, "message": f'Unknown name "{name}": Cannot find field.'}}])
    return None


def azure(body):
    if body["model"] != "mine":
        return error(404, "The API deployment for this resource does not exist.", code="DeploymentNotFound")
    return body.keys() - STANDARD and "Unrecognized request argument supplied."


SERVICES = {
    "OpenAI": (
        "/v1#small",
        {
            "/v1/models": LISTING,
            CHAT: service(openai, thinks=lambda body: 40 if "reasoning_effort" in body else 300),
        },
        "reasoning_effort=minimal, no n, no stop, no temperature, no top_p, room to think",
    ),
    "Azure": (
        "/openai/v1/#mine",
        {"/openai/v1/models": LISTING, f"/openai{CHAT}": service(azure, model="small-2031")},
        None,
    ),
    "Anthropic": (
        "/v1/#small",
        {"/v1/models": error(401, "Invalid bearer token"), CHAT: service(anthropic, fenced=True)},
        "no n, no stop, no top_p",
    ),
    "Gemini": (
        "/v1beta/openai/#small",
        {
            "/v1beta/openai/models": {"data": [{"id": "models/small"}, {"id": "models/large"}]},
            "/v1beta/openai/chat/completions": service(
                gemini, thinks=lambda body: 0 if body.get("reasoning_effort") == "none" else 300
            ),
        },
        "reasoning_effort=none, no seed",
    ),
    "Together": ("/v1#small", {"/v1/models": LISTING["data"], CHAT: service()}, None),
    "OpenRouter": (
        "/api/v1#small:nitro",
        {"/api/v1/models": LISTING, f"/api{CHAT}": service(several=False)},
        None,
    ),
}


@pytest.fixture
def ready(stand_in, connect):
    """Connect to a plain service, and then have it give some replies in turn, among its usual ones."""

    def make(*replies, several=False, **settings):
        usual = service(several=several)
        server = stand_in({"/v1/models": {"data": [{"id": "small"}]}, CHAT: usual})
        served, turns = connect(server.url, concurrency=1, **settings), cycle(replies or [None])
        served.identity()
        server.seen.clear()
        server.routes[CHAT] = lambda body: next(turns) or usual(body)
        return server, served

    return make


@pytest.mark.parametrize("name", SERVICES)
def test_a_service_chooses_writes_and_fills_a_schema(stand_in, connect, name):
    path, routes, settings = SERVICES[name]
    served, ledger = connect(stand_in(routes).url + path), Ledger()
    writings = [Writing(Prompt("The weather?"), 1, 30, stop=stop) for stop in ((), ("\n",))]
    filled = Writing(Prompt("Answer in JSON."), 1, 30, schema='{"type": "object"}')
    picked, *written = served.answer([Choice.of(PLAN, OPTIONS), *writings, filled], ledger)
    assert (picked["rest"], picked.coverage) == pytest.approx((20.5 / 21, 1))
    assert [each.text for each in written] == ["Sunny.\nWarm.", "Sunny.", '{"answer": "rest"}']
    assert served.identity().get("settings") == settings
    assert not ledger.unusable


def test_a_deployment_is_known_by_the_model_behind_it(stand_in, connect):
    path, routes, _ = SERVICES["Azure"]
    server = stand_in(dict(routes))
    first = connect(server.url + path).identity()
    server.routes[f"/openai{CHAT}"] = service(azure, model="large-2032")
    assert first["answers_as"] == "small-2031"
    assert first["fingerprint"] != connect(server.url + path).identity()["fingerprint"]
    with pytest.raises(InputError, match=r"no model 'other'.*deployment for this resource does not exist"):
        connect(f"{server.url}/openai#other").identity()


def test_a_wrong_key_is_named_though_the_listing_is_closed(stand_in, connect):
    server = stand_in(dict.fromkeys(("/v1/models", CHAT), error(401, "invalid x-api-key")))
    with pytest.raises(LLMError, match=r"invalid x-api-key.*Set LLMABM_API_KEY"):
        connect(f"{server.url}#small").identity()


def test_answers_are_asked_for_several_at_once_under_a_strict_schema(ready):
    server, served = ready(several=True)
    served.weigh(PLAN, OPTIONS)
    bodies = server.bodies(CHAT)
    assert [body["n"] for body in bodies] == [8, 2, 8, 2]
    assert len({body["seed"] for body in bodies}) == 4
    assert all(body["response_format"]["json_schema"]["strict"] for body in bodies)


def test_a_model_that_thinks_only_about_real_questions_is_given_room(ready):
    server, served = ready()
    server.routes[CHAT] = service(thinks=lambda body: 500)
    assert served.weigh(PLAN, OPTIONS).coverage == pytest.approx(1)
    assert len(server.bodies(CHAT)) == 21


def test_a_thought_in_the_text_is_no_part_of_the_answer(ready):
    _, served = ready({"choices": [choice('<think>{"answer": "rest"}?</think>\n{"answer": "work"}')]})
    assert served.weigh(PLAN, OPTIONS)["work"] > 0.95


REFUSALS = {
    "the model's": {"choices": [choice(None, refusal="I cannot help with that.")]},
    "Azure's, of the reply": {"choices": [{"finish_reason": "content_filter"}]},
    "Azure's, of the prompt": error(400, "The response was filtered.", code="content_filter"),
    "OpenRouter's": error(403, "Needs moderation.", code=403, metadata={"flagged_input": "You are"}),
}


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        *((reply, "refused") for reply in REFUSALS.values()),
        ({"choices": [choice("")]}, "empty"),
        ({"choices": [choice("As an AI, I do neither.")]}, "off_topic"),
    ],
)
def test_a_reply_that_is_no_answer_is_counted_and_lowers_the_coverage(ready, caplog, reply, kind):
    (_, served), ledger = ready(None, None, reply), Ledger()
    (answer,) = served.answer([Choice.of(PLAN, OPTIONS)], ledger)
    assert ledger.unusable == {kind: 9}
    assert (answer["rest"], answer.coverage) == pytest.approx((20.5 / 21, 21 / 30))
    assert caplog.text.count("Such replies are counted") == 1


def test_a_question_that_is_always_refused_is_an_error(ready):
    (server, served), ledger = ready(REFUSALS["OpenRouter's"]), Ledger()
    with pytest.raises(LLMError, match=r"20 of the server's 20 answers.*Needs moderation.*refused"):
        served.answer([Choice.of(PLAN, OPTIONS)], ledger)
    assert ledger.stats["replies_refused"] == len(server.bodies(CHAT)) == 20


@pytest.mark.parametrize(
    ("reply", "kind"), [(REFUSALS["the model's"], "refused"), ({"choices": [choice(" ")]}, "empty")]
)
def test_a_missing_text_is_counted_and_again_when_it_is_cached(ready, reply, kind):
    (_, served), first, again = ready(reply), Ledger(), Ledger()
    for ledger in (first, again):
        assert served.answer([Writing(Prompt("The weather?"), 1)], ledger)[0].text == ""
    assert first.unusable == {kind: 1}
    assert first.stats["texts_empty"] == again.stats["texts_empty"] == 1


def test_an_error_with_status_200_is_an_error(ready):
    passing = {"code": 502, "message": "Provider returned error"}
    server, served = ready(
        {"error": passing}, {"choices": [choice("Sun", "error") | {"error": passing}]}, None
    )
    assert served.answer([Writing(Prompt("The weather?"), 1)])[0].text == "Sunny.\nWarm."
    assert len(server.bodies(CHAT)) == 3
    with pytest.raises(LLMError, match="status 402: Out of credits"):
        ready({"error": {"code": 402, "message": "Out of credits"}})[1].weigh(PLAN, OPTIONS)


@pytest.mark.parametrize("cap", [{"max_requests": 50}, {"max_tokens": 3000}])
def test_a_cap_stops_the_requests_and_keeps_the_answers(ready, tmp_path, cap):
    server, served = ready(cache=tmp_path / "answers.sqlite", **cap)
    questions = [Choice.of(Prompt(f"Question {n}"), OPTIONS) for n in range(9)]
    with pytest.raises(
        LLMError, match=rf"cap of [\d,]+ \w+ .* raise LLMABM_SERVER_{next(iter(cap)).upper()}"
    ):
        served.answer(questions)
    assert len(server.bodies(CHAT)) <= cap.get("max_requests", 80)
    assert served.tokens_decoded <= cap.get("max_tokens", 9000) + 100
    assert 0 < served.forecast(questions).uncached < 9


class Person(llmabm.Agent):
    async def act(self):
        await self.choose(
            f"It is day {int(self.model.time)}. What do you do, number {self.unique_id % 2}?", OPTIONS
        )


class Village(llmabm.Model):
    def __init__(self, **settings):
        super().__init__(**settings)
        Person.create_agents(self, 6)

    def step(self):
        self.step_together(self.agents)


def expected(capsys):
    found = re.search(r"send about ([\d,]+) requests and use about ([\d,]+) tokens", capsys.readouterr().err)
    return [int(count.replace(",", "")) for count in found.groups()]


def test_a_run_says_its_cost_first_and_is_not_changed_by_that(ready, tmp_path, home, capsys):
    server, served = ready(several=True)
    before = served.tokens_decoded
    done = llmabm.run(Village, llm=served, days=3, out=tmp_path / "cold")
    requests, tokens = expected(capsys)
    assert requests == len(server.bodies(CHAT)) == 24
    assert tokens == pytest.approx(served.tokens_decoded - before, rel=0.25)
    assert done.record["stats"]["decisions"] == 18
    llmabm.run(Village, llm=served, days=4, out=tmp_path / "longer")
    assert expected(capsys)[0] == 8
    llmabm.replay(done.folder, scenario=Village)


def test_a_run_reports_refusals_also_after_a_cap_and_a_resume(ready, connect, tmp_path, home, monkeypatch):
    monkeypatch.setenv("LLMABM_SERVER_MAX_REQUESTS", "80")
    refusal, cache = REFUSALS["the model's"], tmp_path / "answers.sqlite"
    server, served = ready(None, None, None, refusal, cache=cache)
    with pytest.raises(LLMError, match="cap of 80 requests"):
        llmabm.run(Village, llm=served, days=2, out=tmp_path / "run", progress=False)
    refused = len(server.bodies(CHAT)) // 4
    server.routes[CHAT] = service(several=False)
    done = llmabm.resume(tmp_path / "run", scenario=Village, llm=connect(server.url, cache), progress=False)
    assert done.record["stats"]["replies_refused"] == refused > 10
    assert f"{refused} refused or filtered" in (done.folder / "report.html").read_text()


def test_a_sweep_reports_refusals(ready, tmp_path, home):
    server, served = ready(None, None, None, REFUSALS["the model's"])
    llmabm.sweep(Village, llm=served, days=1, seeds=2, out=tmp_path / "sweep", progress=False)
    assert (
        f"{len(server.bodies(CHAT)) // 4} refused or filtered"
        in (tmp_path / "sweep" / "report.html").read_text()
    )


@pytest.mark.usefixtures("undrawn")
def test_the_cost_of_a_town_is_foreseen(ready, tmp_path, home, capsys):
    server, served = ready(several=True)
    llmabm.run("lockdown", llm=served, agents=10, days=2, lockdown_day=1, review="off", out=tmp_path / "run")
    assert expected(capsys)[0] == pytest.approx(len(server.bodies(CHAT)), rel=0.1) != 0
