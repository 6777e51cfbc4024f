from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from world.toy_town import toy_town

from llmabm.errors import InputError
from llmabm.world.maps import load_town
from llmabm.world.population import populate
from llmabm.world.population.households import apportion, draw_sizes, form_households
from llmabm.world.population.shares import parse_band, read_shares

TOWN = toy_town(homes=400, dwellings=3)
BASES = {
    "child": {"school"},
    "student": {"school"},
    "office worker": {"workplace"},
    "shop worker": {"grocery", "shop", "leisure"},
    "nurse": {"health"},
    "unemployed": {None},
    "retired": {None},
}


def households(people):
    members = defaultdict(list)
    for person in people:
        members[person.household].append(person)
    return list(members.values())


def with_shares(folder, text):
    (folder / "shares.toml").write_text(f"format = 1\n{text}\n")
    return populate(TOWN, n=500, seed=0, shares=folder / "shares.toml")


@settings(max_examples=20)
@given(n=st.integers(1, 600), seed=st.integers(0, 2**64))
def test_any_population_is_well_formed(n, seed):
    people = populate(TOWN, n=n, seed=seed)
    kinds = dict(enumerate(TOWN.places["kind"]))
    assert len(people) == n
    assert [person.household for person in people] == sorted(person.household for person in people)
    assert all(kinds[p.home] == "home" and kinds.get(p.base) in BASES[p.role] for p in people)
    assert all((person.role == "child") == (person.age < 16) for person in people)
    for members in households(people):
        assert len({person.home for person in members}) == 1
        assert max(person.age for person in members) >= 18


def test_the_seed_decides():
    assert populate(TOWN, n=200, seed=1) == populate(TOWN, n=200, seed=1) != populate(TOWN, n=200, seed=2)


def test_everyone_fills_every_dwelling_and_follows_the_shares(caplog):
    people = populate(TOWN, n=None, seed=0)
    homes = households(people)
    assert Counter(members[0].home for members in homes) == dict.fromkeys(range(400), 3)
    assert np.mean([len(members) == 1 for members in homes]) == pytest.approx(0.31, abs=0.005)
    assert np.mean([person.age < 16 for person in people]) == pytest.approx(0.19, abs=0.005)
    assert {person.role for person in people} == set(BASES)
    for members in homes:
        assert all(17 <= members[0].age - person.age <= 50 for person in members if person.age < 18)
    assert not caplog.text


def test_too_many_people_share_dwellings_evenly(caplog):
    held = Counter(members[0].home for members in households(populate(toy_town(homes=40), n=500, seed=0)))
    assert len(held) == 40
    assert max(held.values()) - min(held.values()) <= 1
    assert "too few dwellings" in caplog.text


def test_floor_area_limits_jobs_and_a_sample_gets_its_part():
    west, east, outside = 402, 403, 411
    jobs = Counter(p.base for p in populate(TOWN, n=None, seed=0) if p.role == "office worker")
    assert (jobs[west], jobs[east], set(jobs)) == (40, 40, {west, east, outside})
    assert Counter(p.base for p in populate(TOWN, n=700, seed=0))[west] == pytest.approx(10, abs=2)


def test_nearer_jobs_are_likelier():
    jobs = Counter(person.base for person in populate(toy_town(scale=100), n=None, seed=0))
    assert jobs[402] > 5 * jobs[403] > 0


def test_a_bundled_town_can_be_peopled():
    town = load_town("kotka")
    assert len(households(populate(town, n=None, seed=0))) == town.places["dwellings"].sum()


@given(st.lists(st.integers(0, 100), max_size=40), st.integers(18, 100), st.data())
def test_households_use_each_age_exactly_once(ages, adult, data):
    ages, rng = [*ages, adult], np.random.default_rng(0)
    number = data.draw(st.integers(1, sum(age >= 18 for age in ages)))
    sizes = draw_sizes(read_shares().size_weights(), number, len(ages), rng)
    formed = form_households(np.bincount(ages, minlength=121), sizes, rng)
    assert sorted(age for household in formed for age in household) == sorted(ages)
    assert len(formed) == number
    assert all(household[0] >= 18 for household in formed)


@given(st.lists(st.integers(0, 1000), min_size=1).filter(any), st.integers(0, 10**6))
def test_apportioning_is_exact_and_only_rounds(weights, total):
    parts = apportion(np.array(weights, dtype=float), total, np.random.default_rng(0))
    assert parts.sum() == total
    assert np.abs(parts - np.array(weights) / sum(weights) * total).max() < 1


@pytest.mark.parametrize(
    ("spellings", "band"),
    [
        (["7", "Age 7", "age_7", "age7", "Aged 7 years", "7.0"], range(7, 8)),
        (["5-9", "5 \u2013 9", "Aged 5 to 9 years", "age_5_9", "AGE 05-09"], range(5, 10)),
        (["under 5", "<5", "Aged 4 years and under"], range(5)),
        (["85+", "age_85plus", "Aged 85 years and over", "85 or older", "over 84"], range(85, 121)),
        (["", "total", "2020", "9-5", "lsoa11", "age_0-14_perc", "m_0_4"], None),
    ],
)
def test_age_bands_are_read_as_censuses_spell_them(spellings, band):
    assert [parse_band(spelling) for spelling in spellings] == [band] * len(spellings)


def test_roles_are_data(tmp_path):
    people = with_shares(
        tmp_path,
        '[Roles]\nChild = []\ngardener = ["Park"]\n'
        '[roles_by_age]\n0-15 = { CHILD = 1 }\n"16+" = { gardener = 1 }',
    )
    assert {person.role for person in people} == {"child", "gardener"}
    assert set(TOWN.places["kind"][[p.base for p in people if p.base]]) == {"park"}


def test_a_table_that_is_left_out_keeps_its_default(tmp_path):
    assert {len(members) for members in households(with_shares(tmp_path, "[household_sizes]\n2 = 100"))} == {
        2
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[household_sizes]\n1 = 30\n2 = 30", "add up to 60"),
        ("[household_sizes]\n0 = 100", "household_sizes.0"),
        ("[household_sizes]\n1 = 100", "too few for one in every household"),
        ("[household_size]\n1 = 100", "Did you mean 'household_sizes'"),
        ("[ages]\n0-20 = 50\n20-80 = 50", "both hold age 20"),
        ("[ages]\nyoung = 100", "'young' is not an age band"),
        ("[ages]\n0-80 = nan", "ages.0-80"),
        ("[roles_by_age]\n0-64 = { nurse = 1 }", "no band holds age 65"),
        ('[roles_by_age]\n"0+" = { nurce = 1 }', "Did you mean 'nurse'"),
        ('[roles_by_age]\n"0+" = { nurse = 7 }', r"at ages 0\+ the shares add up to 7"),
        ('[roles]\nchild = ["home"]', "roles.child #1"),
        ("[m2_per_person]\nschool = 5", "needs workplace"),
    ],
)
def test_mistakes_in_the_shares_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=f"shares.toml.*{message}"):
        with_shares(tmp_path, text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "from 1 to"),
        ({"n": 10**9}, "from 1 to"),
        ({"seed": -1}, "seed"),
        ({"counts": "a.csv"}, "together"),
        ({"counts": "a.csv", "boundaries": "b.gpkg", "people": "c.csv"}, "not both"),
        ({"town": toy_town(homes=0)}, "no homes"),
    ],
)
def test_wrong_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        populate(**{"town": TOWN, "n": 10, "seed": 0} | options)
