import random

import pytest
from helpers import CASES, FIREFOX, address, column, line, rows, visit_lines

import footfall

RULES = "select array_to_string(antecedent, ' ') || ' > ' || consequent from rules"
DAY = 86400  # the helpers' log starts on a Tuesday at 10:00
PHONE = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) Mobile/15E148 Safari/604.1"


def rules(result, kind):
    return set(column(result, f"{RULES} where kind = '{kind}'"))


def test_a_support_exactly_at_the_threshold():
    result = footfall.mine(CASES / "support-boundary.log", min_support=0.07, report=None)
    [found] = rows(
        result,
        "select support, confidence, lift, sentence from rules where kind = 'pages' and antecedent = ['page=/a'] and consequent = 'page=/b'",
    )
    assert found[:3] == pytest.approx((0.07, 1, 100 / 7))
    assert found[3] == "Of the visits that see /a, 100% also see /b, which 7.0% of all visits see."


def test_a_rule_must_beat_its_simpler_forms():
    assert rules(footfall.mine(CASES / "redundant-rules.log", report=None), "pages") == {
        "page=/a > page=/b",
        "page=/b > page=/a",
    }


@pytest.mark.parametrize("kind", ["auto", "plain"])
def test_an_explosion_is_capped_and_said_to_be(kind):
    result = footfall.mine(CASES / "rule-explosion.log", min_support=0.2, rules=kind, report=None)
    assert any("capped" in it and "up to" in it for it in result.warnings)


def planted(count=4000):
    """Requests as (target, second, client, status, agent), with five things true of them."""
    chance, requests = random.Random(0), []
    for n in range(count):
        day, second = chance.randrange(28), chance.randrange(DAY)
        client, agent = (
            f"{chance.choice([81, 82, 83, 84, 85])}.2.{n >> 8}.{n & 255 or 1}",
            chance.choice([FIREFOX, PHONE]),
        )
        weekday = (1 + day + (second + 36000) // DAY) % 7
        section, folder = chance.choice("abcdef"), chance.choice("xyz")
        if weekday >= 5 and chance.random() < 0.5:
            section = "a"
        elif weekday == 0 and chance.random() < 0.5:
            section = "b"
        elif client.startswith("81.") and chance.random() < 0.5:
            section, folder = "c", "x"
        target = f"/{section}/{folder}/{chance.randrange(30)}"
        requests.append([target, day * DAY + second, client, 200, agent])
        if chance.random() < 0.1:
            requests.append([f"/old/{chance.randrange(30)}", day * DAY + second + 9, client, 404, agent])
    return requests


def test_planted_rules_are_found_at_their_most_telling_level(mine):
    found = rules(mine(line(*it) for it in planted()), "attribute")
    assert {
        "days=weekend > path=/a",
        "weekday=Monday > path=/b",
        "network=81.2 > path=/c/x",
        "path=/old > error=yes",
    } <= found
    assert not found & {
        "weekday=Sunday > path=/a",
        "days=weekday > path=/b",
        "network=81.2 > path=/c",
        "path=/a/x > days=weekend",
    }
    assert not [it for it in found if "device" in it or "time" in it]


def test_a_shuffled_log_gives_no_rules(mine, demo):
    views = rows(
        demo,
        "select url, epoch(time)::int - 1773136800, client from page_views join urls using (url_id) join sessions using (session_id) where robot is null",
    )
    urls = random.Random(0).sample([it[0] for it in views], len(views))
    result = mine(line(url, second, client) for url, (_, second, client) in zip(urls, views, strict=True))
    assert column(demo, "select count(*) from rules")[0] > 100
    assert column(result, RULES) == []


def test_one_busy_visitor_makes_no_rule(mine):
    chance = random.Random(0)
    others = [
        line(f"/{chance.choice('abc')}/1", chance.randrange(7 * DAY), address(n)) for n in range(1, 400)
    ]
    busy = [
        line(f"/z/{step}", 3000 * visit + 47 * step + chance.randrange(30), "81.2.0.1")
        for visit in range(60)
        for step in range(4)
    ]
    assert column(mine(others + busy), RULES) == []
    assert "network=81.2 > path=/z" in rules(mine(others + busy, rules="plain"), "attribute")


def test_order_is_a_rule_only_where_it_matters(mine):
    visits = (
        [["/apply", "/x", "/pay"]] * 30
        + [["/map", "/bus"], ["/bus", "/map"]] * 15
        + [[f"/{n}", f"/{n + 1}"] for n in range(200)]
    )
    result = mine(visit_lines(visits))
    assert rules(result, "sequence") == {
        "page=/apply > page=/x",
        "page=/apply > page=/pay",
        "page=/x > page=/pay",
    }
    assert "page=/map > page=/bus" in rules(result, "pages")


@pytest.mark.parametrize(("options", "part"), [({}, "night"), ({"timezone": "Asia/Tokyo"}, "evening")])
def test_times_are_the_sites_own(options, part, mine):
    lines = [line(client=address(n)).replace("10:00:00 +0000", "02:00:00 -0800") for n in range(1, 5)]
    assert f"path=/a > time={part}" in rules(mine(lines, rules="plain", **options), "attribute")


def test_rules_that_need_content_are_marked_and_counted_as_in_table_3(demo_logs):
    result = footfall.mine(demo_logs, site=demo_logs[0].parents[1] / "site", rules="plain", report=None)
    marked = "select bool_and(needs_content = contains(antecedent::text || consequent, 'topic=')) from rules"
    assert column(result, marked) == [True]
    counted = rows(
        result, "select count(*) filter (not needs_content), count(*) from rules where kind = 'attribute'"
    )
    assert counted == rows(
        result,
        "select without_topics, with_topics from rule_counts where support = 0.01 and confidence = 0.5",
    )
    assert counted[0][0] < counted[0][1]


def test_a_profile_does_not_imply_its_own_pages(demo):
    assert not [it for it in rules(demo, "attribute") if "profile=" in it and "path=" in it]


def test_a_rule_that_repeats_a_fact_points_to_the_first_and_comes_last(mine):
    chance, lines = random.Random(0), []
    for n in range(1, 400):
        section = "abcd"[n % 4]
        agent = PHONE if section == "a" or chance.random() < 0.1 else FIREFOX
        pages = enumerate(chance.sample(range(8), 3))
        lines += [line(f"/{section}/{it}", 7 * n + 40 * step, address(n), agent=agent) for step, it in pages]
    about_phones = "kind = 'attribute' and contains(antecedent::text || consequent, 'mobile')"
    (first, none), *others = rows(
        mine(lines), f"select rank, repeats from rules where {about_phones} order by rank"
    )
    assert none is None
    assert [repeats for _, repeats in others] == [first] * 3  # reversed, and both ways by profile or by path
