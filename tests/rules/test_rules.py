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
    assert column(demo, "select count(*) from rules")[0] > 50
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
    assert "network=81.2 > path=/…" in rules(mine(others + busy, rules="plain"), "attribute")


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
    assert len(others) >= 3  # reversed, and by path or by system
    assert {repeats for _, repeats in others} == {first}


def walks(count, links, seed, is_from_home):
    chance, visits = random.Random(seed), []
    targets = [chance.sample(range(1, 60), links) for _ in range(60)]
    for _ in range(count):
        pages = [0 if is_from_home else chance.randrange(60)]
        for _ in range(chance.randrange(6)):
            pages.append(chance.choice(targets[pages[-1]]))
        visits.append([f"/p{page}" for page in pages])
    return visits


@pytest.mark.parametrize(("links", "is_from_home"), [(3, False), (4, True)])
def test_walks_on_links_give_no_rule_of_pages(links, is_from_home, mine):
    result = mine(visit_lines(walks(2000, links, 0, is_from_home)))
    assert rules(result, "pages") | rules(result, "sequence") == set()


def test_long_visits_make_no_rule_of_pages(mine):
    chance = random.Random(0)
    visits = [[f"/p{chance.randrange(8)}" for _ in range(1 if n % 4 else 25)] for n in range(600)]
    assert rules(mine(visit_lines(visits)), "pages") == set()


def test_a_goal_two_clicks_away_ranks_before_a_commoner_forced_step(mine):
    chance, visits = random.Random(0), walks(1500, 4, 0, False)
    visits += [["/offer", f"/p{chance.randrange(10)}", "/order"] for _ in range(50)]
    visits += [["/old", "/new"]] * 300
    chance.shuffle(visits)
    first, second = rows(
        mine(visit_lines(visits)),
        """select list_sort(list_append(antecedent, consequent)), surprise, sentence from rules
        where kind <> 'attribute' and repeats is null order by rank""",
    )
    assert (first[0], second[:2]) == (["page=/offer", "page=/order"], (["page=/new", "page=/old"], 0))
    assert first[1] > 50
    assert "The links on the way would give" in first[2]


def arrivals(change, count=1500, days=28):
    """A log of unrelated visits of two pages. `change` may alter each one, given its number."""
    chance, lines = random.Random(0), []
    for n in range(1, count):
        pages = [f"/{section}/{chance.randrange(3)}" for section in chance.sample("abcdef", 2)]
        visit = {"second": chance.randrange(days * DAY), "client": f"{11 + n % 90}.{n // 90}.0.1"}
        visit |= {"pages": pages, "referrer": "-", "agent": FIREFOX}
        visit |= change(n) or {}
        second, pages = visit.pop("second"), visit.pop("pages")
        lines += [line(page, second + 40 * step, **visit) for step, page in enumerate(pages)]
    return lines


def news(result):
    return column(result, "select sentence from rules where surprise > 0 order by rank")


def test_a_rule_of_visits_is_counted_on_visits_and_said_once(mine):
    def change(n):
        tag = "" if n % 20 else "?utm_campaign=spring"
        return n % 20 < 2 and {"pages": [f"/{'abcdef'[n // 20 % 6]}/0{tag}"]}

    result = mine(arrivals(change, 1501))
    assert [it for it in news(result) if "spring" in it] == [
        "Of the visits that arrive by the campaign “spring”, 100% leave after one page, against 10% of all visits."
    ]
    assert column(result, "select count from rules where rank = 1") == [75]


@pytest.mark.parametrize("private", ["ann@example.org", "203.0.113.77"])
def test_a_tag_that_names_someone_is_in_no_rule(private, mine):
    result = mine(arrivals(lambda n: n % 10 == 0 and {"pages": [f"/z/1?utm_campaign={private}"]}, 400))
    sentences = column(result, "select sentence from rules")
    assert sentences
    assert not [it for it in sentences if private in it]


def test_a_network_number_ranks_after_a_weaker_rule_that_names_a_source(mine):
    def change(n):
        if n % 10 == 0:
            return {
                "client": f"81.2.{n >> 8}.{n & 255 | 1}",
                "pages": ["/x/1", "/x/2"][:: 1 if n % 20 else -1],
            }
        return n % 50 == 1 and {"referrer": "https://forum.example.net/", "pages": ["/y/1", f"/a/{n % 3}"]}

    result = mine(arrivals(change))
    assert "forum.example.net" in news(result)[0] or "another site" in news(result)[0]
    assert not [it for it in news(result) if "81.2" in it]
    assert "network=81.2 > path=/x" in rules(result, "attribute")


@pytest.mark.parametrize(("weeks", "is_habit"), [(1, False), (4, True)])
def test_one_busy_day_is_no_habit(weeks, is_habit, mine):
    def change(n):
        return n % 10 == 0 and {
            "second": n // 10 % weeks * 7 * DAY + n * 25,
            "pages": ["/x/1", f"/a/{n % 3}"],
        }

    assert any("Tuesdays" in it for it in news(mine(arrivals(change)))) == is_habit


def test_early_pages_are_not_said_to_draw_new_visitors(mine):
    def change(n):
        week = n // 400
        pages = [f"/week{week}/{page}" for page in (n % 3, (n + 1) % 3)]
        return {"second": n * DAY // 57, "client": address(n % 400 + 1), "pages": pages}

    assert not [it for it in news(mine(arrivals(change, 1600))) if "visitors" in it]


def test_a_handful_of_visitors_make_no_rule(mine):
    lines = arrivals(
        lambda n: n < 8 and {"referrer": "https://forum.example.net/", "pages": ["/x", "/y"]}, 400
    )
    assert column(mine(lines), RULES) == []


def test_a_threshold_brings_back_what_links_explain(mine):
    lines = visit_lines(walks(2000, 3, 0, False))
    surprises = column(mine(lines, min_support=0.01), "select surprise from rules where kind <> 'attribute'")
    assert set(surprises) == {0}
