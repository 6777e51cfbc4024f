"""What drafts do in a rule-based town, when they are approved unedited. The author's forms are scripted."""

import re
import tomllib

import pytest
from wishing import wishing

import llmabm
from llmabm.extend.requests import Wish
from llmabm.models.lockdown import Lockdown

KOTKA = llmabm.load_town("kotka")


def town(llm="rules", agents=200):
    asking = {"trial_days": 1, "attempts": 1}
    return Lockdown(llm=llm, town=KOTKA, agents=agents, lockdown_day=None, rng=1, asking=asking)


def heard(folder, wish, form, *, draft=True, **script):
    loop = llmabm.ExtensionLoop(town(wishing(forms={"": form}, **script), 30), folder)
    return loop, loop.hear(wish, draft=draft)


def lived(folder, wish, form, kind, **lines):
    """Return the town after two days with the draft, all that was done, and the draft's first action."""
    loop, request = heard(folder, wish, form | lines)
    assert (request.kind, request.status) == (kind, "pending"), request.problems
    feature = llmabm.read_feature(loop.inbox.approve(request.id))
    assert all(each.guess for each in feature.parameter.values())
    assert all(action.rate in feature.parameter for action in feature.action)
    (model := town()).add_feature(feature)
    model.run_for(48)
    done = model.event_log.to_frame().query("outcome == 'done'")
    done = done.assign(day=done["time"] // 24)
    uses = done[done["action"].isin([a.name for a in feature.action if a.means])]
    assert (
        len(uses)
        == sum(day.get(f"uses_{name}", 0) for day in model.daily for name in set(uses["action"]))
        > 0
    )
    return model, done, uses


def total(model, name):
    return sum(household.state[name] for household in model.households.values())


def test_whoever_works_from_home_does_not_commute_that_day(tmp_path):
    _, done, uses = lived(tmp_path, "work from home", {"Replaces trip to": "work"}, "activity")
    commutes = done[done["action"] == "work"]
    assert len(uses) > 20 and len(commutes) > 20 and uses["place"].isna().all()
    assert commutes.merge(uses, on=["agent", "day"]).empty


def test_a_delivery_brings_as_much_as_the_trip_that_it_replaces_and_is_paid_for(tmp_path):
    form = {"Type": "delivery", "Replaces trip to": "supermarket", "More food": "yes", "Price": "30"}
    model, done, uses = lived(tmp_path, "order groceries online", form, "service")
    assert (
        uses["place"].isna().all()
        and done.query("action == 'grocery'").merge(uses, on=["agent", "day"]).empty
    )
    action = model.rulebook.actions["order_groceries_online"]
    assert (
        model.rulebook.parameters["order_groceries_online_food"] == 10 and "loneliness" not in action.effects
    )
    assert [(each.source, each.to) for each in action.transfer] == [("money", "outside")]


@pytest.mark.parametrize(("by", "mode"), [("bus", "bus"), ("foot", "walk"), ("bike", "cycle")])
def test_a_way_to_travel_makes_the_usual_trip_by_that_mode(tmp_path, by, mode):
    model, _, uses = lived(tmp_path, f"go by {by}", {"Type": "travel", "By": by, "Trip to": "work"}, "travel")
    bases = {agent.unique_id: model.ids[agent.base] for agent in model.agents if agent.base is not None}
    assert set(uses["mode"]) == {mode} and (uses["place"] == uses["agent"].map(bases)).all()


def test_the_seller_has_the_money_and_the_buyer_the_bicycle(tmp_path):
    form = {"Type": "selling", "What": "bike", "Lasts": "years", "With": "neighbour", "Price": "60"}
    loop, request = heard(tmp_path, "sell my bike", form)
    feature, ends = llmabm.read_feature(loop.inbox.approve(request.id)), []
    for rate in (0, 1):
        (model := town()).add_feature(feature.model_copy(update={"action": feature.action[:rate]}))
        model.add_feature(
            llmabm.features.format.Feature(
                format=2, name="m", measure={"m": "sum(money + bicycles, households)"}
            )
        )
        model.run_for(24)
        ends.append(
            {a.unique_id: (a.household.state["money"], a.household.state["bicycles"]) for a in model.agents}
        )
    sales = model.event_log.to_frame().query("action == 'sell_my_bike' and outcome == 'done'")
    seller, buyer = int(sales["agent"].iloc[-1]), int(sales["other"].iloc[-1])
    assert [ends[1][seller][n] - ends[0][seller][n] for n in (0, 1)] == pytest.approx([60, -1])
    assert [ends[1][buyer][n] - ends[0][buyer][n] for n in (0, 1)] == pytest.approx([-60, 1])


def test_a_gift_of_food_leaves_the_giver(tmp_path):
    form = {"Type": "giving", "What": "food", "Where": "their home", "With": "neighbour", "More food": "yes"}
    model, _, uses = lived(tmp_path, "share my food", form, "exchange")
    (moved,) = model.rulebook.actions["share_my_food"].transfer
    homes = {agent.unique_id: model.ids[agent.home] for agent in model.agents}
    assert (moved.source, moved.to) == ("food", "other.food")
    assert (uses["place"] == uses["other"].map(homes)).all()


def test_a_place_that_the_map_lacks_is_opened_and_visited(tmp_path):
    form = {"Type": "new place", "Opens": "night hostel", "People can sleep there": "yes"}
    model, _, uses = lived(tmp_path, "open a night hostel", form, "facility")
    assert set(uses["place"]) == {"night hostel #1", "night hostel #2"}
    assert model.rulebook.in_force[-1].place[0].shelter


def test_a_place_that_the_map_has_is_found_by_its_label(tmp_path):
    model, _, uses = lived(tmp_path, "look at roses", {"Where": "garden center"}, "activity")
    assert set(model.town.places.set_index("id").loc[uses["place"], "label"]) == {"garden centre"}


def test_new_agents_call_on_those_in_need(tmp_path):
    form = {"Type": "new staff", "Job title": "befriender", "Where": "their home", "Less loneliness": "yes"}
    model, _, uses = lived(tmp_path, "send befrienders round", form, "staff")
    residents = {agent.unique_id for agent in model.residents}
    assert (
        uses["agent"].nunique() == 5
        and residents.isdisjoint(uses["agent"])
        and residents >= set(uses["other"])
    )
    assert "other.loneliness" in model.rulebook.actions["send_befrienders_round"].effects


def test_a_call_helps_both_sides_and_takes_neither_out(tmp_path):
    model, _, uses = lived(tmp_path, "ring a pal", {"With": "friend", "Less loneliness": "yes"}, "activity")
    assert uses["other"].notna().all() and uses["place"].isna().all()
    assert {"loneliness", "other.loneliness"} <= model.rulebook.actions["ring_a_pal"].effects.keys()


@pytest.mark.parametrize(
    ("wish", "form", "kind", "action"),
    [
        (
            "pop to the supermarket for food",
            {"Where": "supermarket", "More food": "yes"},
            "possible",
            "grocery",
        ),
        ("get groceries from the farm", {"Where": "farm", "Replaces trip to": "grocery"}, "place", "grocery"),
        ("get groceries sent", {"Type": "delivery", "Replaces trip to": "grocery"}, "service", "grocery"),
        ("do my job at home", {"Replaces trip to": "work"}, "activity", "work"),
        ("be my best", {"Type": "nonsense"}, "noise", None),
        ("?! 123", {}, "noise", None),
    ],
)
def test_a_wish_is_judged_by_what_it_would_change(tmp_path, wish, form, kind, action):
    _, request = heard(tmp_path, wish, form, draft=False)
    assert (request.kind, request.action) == (kind, action)


def test_a_change_in_words_gives_a_new_draft_and_a_diff(tmp_path):
    said = "Price = 20; Older than = 70"
    loop, request = heard(tmp_path, "look at roses", {"Where": "park", "Price": "5"}, written=said)
    request = loop.change(request.id, "make it cost 20, and only for people over 70")
    numbers = tomllib.loads(loop.inbox.draft(request.id))["parameter"]
    found = [
        (numbers[f"look_at_roses_{n}"]["value"], numbers[f"look_at_roses_{n}"]["guess"])
        for n in ("price", "older_than")
    ]
    assert found == [(20, False), (70, False)] and request.status == "pending" and request.trial
    assert re.search(r"^-look_at_roses_price.*value = 5,", request.changes[0].diff, re.MULTILINE)
    (model := town()).add_feature(loop.inbox.approve(request.id))
    model.run_for(24)
    went = set(model.event_log.to_frame().query("action == 'look_at_roses'")["agent"])
    assert went and all(agent.person.age > 70 for agent in model.agents if agent.unique_id in went)


@pytest.mark.parametrize(
    ("said", "message"),
    [("none", "found no setting"), ("Chance = 7", "read that as"), ("Capacity = 3", "nothing")],
)
def test_a_change_that_cannot_be_made_is_refused_and_the_draft_is_kept(tmp_path, said, message):
    loop, request = heard(tmp_path, "look at roses", {"Where": "park"}, written=said)
    before = loop.inbox.draft(request.id)
    with pytest.raises(llmabm.InputError, match=message):
        loop.change(request.id, "make it better")
    assert loop.inbox.draft(request.id) == before


def test_a_trial_says_who_took_it_up_and_what_they_did_less_of(tmp_path):
    _, request = heard(
        tmp_path, "work from home", {"Replaces trip to": "work"}, favoured=["working from home"]
    )
    rows = {row.measure: (row.without, row.with_it) for row in request.trial.rows}
    without, with_it = rows["work, times done by those who took it up"]
    assert with_it < without and any(name.startswith("agents who took it up: ") for name in rows)


def test_a_trial_says_what_changed_for_everyone_else(tmp_path):
    form = {"Type": "giving", "What": "food", "With": "someone", "More food": "yes"}
    _, request = heard(tmp_path, "share my food", form)
    (row,) = (row for row in request.trial.rows if row.measure == "food, everyone else's mean")
    assert row.with_it > row.without


def test_ages_prices_and_times_that_a_wish_spells_out_are_kept(tmp_path):
    form = {"In short": "play bowls", "Where": "park", "Price": "3"}
    loop, request = heard(tmp_path, "People over 60 can play bowls in the evening for 3", form)
    feature = llmabm.read_feature(loop.inbox.approve(request.id))
    assert [each.value for each in feature.parameter.values() if not each.guess] == [60, 3]
    (model := town()).add_feature(feature)
    model.run_for(24)
    games = model.event_log.to_frame().query(f"action == '{feature.action[0].name}'")
    assert feature.action[0].says == ("play bowls",) and len(games) and games["time"].min() >= 17


def test_a_way_to_travel_that_names_no_trip_is_for_commuting(tmp_path):
    model, _, uses = lived(tmp_path, "use my bike", {"Type": "travel", "By": "bike"}, "travel")
    assert {model.rulebook.actions[name].instead_of for name in uses["action"]} == {"work", "school"}
    assert set(uses["mode"]) == {"cycle"}


def test_earnings_come_from_outside_the_town(tmp_path):
    model, _, _ = lived(tmp_path, "mark papers", {"Type": "earning", "Earns": "15"}, "activity")
    (moved,) = model.rulebook.actions["mark_papers"].transfer
    assert (moved.source, moved.to, model.rulebook.parameters[moved.amount]) == ("outside", "money", 15)


def test_a_supply_is_bought_again_once_it_is_used_up(tmp_path):
    form = {"Type": "buying", "What": "soap", "Where": "shop", "Price": "2"}
    loop, request = heard(tmp_path, "purchase soap", form)
    feature = llmabm.read_feature(loop.inbox.approve(request.id))
    for name, value in (("purchase_soap_lasts_days", 2), ("purchase_soap_rate", 1)):
        feature.parameter[name] = feature.parameter[name].model_copy(update={"value": value})
    (model := town(agents=40)).add_feature(feature)
    model.run_for(24 * 4)
    bought = model.event_log.to_frame().query("action == 'purchase_soap' and outcome == 'done'")
    assert request.kind == "thing" and bought["agent"].value_counts().max() == 2


def test_a_thing_is_ordered_if_its_shops_are_shut(tmp_path):
    form = {"Type": "buying", "What": "kite", "Lasts": "years", "Where": "shop"}
    for day, to in ((None, ("shop",)), (0, ())):
        model = Lockdown(llm=wishing(forms={"": form}), town=KOTKA, agents=30, lockdown_day=day, rng=1)
        loop = llmabm.ExtensionLoop(model, tmp_path / str(day))
        assert llmabm.read_feature(loop.inbox.approve(loop.hear("buy a kite").id)).action[0].to == to


@pytest.mark.parametrize(
    ("wish", "form", "expected"),
    [
        ("open two hostels with 60 beds", {"Type": "new place"}, {"count": 2, "capacity": 60}),
        ("12 wardens call on people over 80", {"Type": "new staff"}, {"count": 12, "older_than": 80}),
        ("hand 30 to pensioners", {"Type": "giving"}, {"price": 30, "ages_are_others": True}),
        ("pensioners play cards", {"With": "friend"}, {"older_than": 64, "ages_are_others": False}),
        ("take my children out", {}, {"younger_than": None}),
    ],
)
def test_counts_amounts_and_age_groups_are_read_from_the_wish(tmp_path, wish, form, expected):
    _, request = heard(tmp_path, wish, form, draft=False)
    assert {field: getattr(request.form, field) for field in expected} == expected


def test_one_number_in_a_change_sets_one_thing(tmp_path):
    loop, request = heard(tmp_path, "look at roses", {"Where": "park"}, written="Price = 20; Hours = 20")
    form = loop.change(request.id, "make it cost 20").form
    assert (form.price, form.hours) == (20, 2)


def test_an_outing_is_not_taken_for_a_way_to_travel(tmp_path):
    _, request = heard(tmp_path, "take a walk in the park", {"Type": "travel", "Where": "park"}, draft=False)
    assert request.form.type != "travel"


@pytest.mark.parametrize(
    ("words", "form", "kind", "replaces"),
    [
        ("take a break", {}, "possible", None),
        ("work at the kitchen table", {}, "activity", "work"),
        ("take the bus", {"Type": "travel", "By": "bus"}, "travel", "work"),
        ("ring a pal", {"With": "friend", "Less loneliness": "yes"}, "activity", None),
    ],
)
def test_a_wish_replaces_a_lost_trip_only_if_it_serves_the_same_end(tmp_path, words, form, kind, replaces):
    loop = llmabm.ExtensionLoop(town(wishing(forms={"": form}), 30), tmp_path)
    with loop._pipeline() as pipeline:
        (request,) = pipeline.file([Wish(agent=1, day=0, words=words, action="work")])
        pipeline.judge(request)
    assert (request.kind, request.form.replaces) == (kind, replaces)


def test_a_habit_at_a_named_place_goes_there_whatever_the_author_would_say(tmp_path):
    model, _, uses = lived(tmp_path, "work at the library for a while", {}, "place")
    assert uses["place"].notna().all() and set(uses["action"]) == {"work_at_the_library"}
    assert model.rulebook.actions["work_at_the_library"].instead_of == "work"
