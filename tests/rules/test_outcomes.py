"""Rules on goals and funnels, in logs where it is known who goes on."""

import random

from helpers import FIREFOX, address, line

PHONE = "Mozilla/5.0 (Android 15; Mobile; rv:140.0) Gecko/140.0 Firefox/140.0"
NAMED = {"goals": {"order": "POST /pay"}, "funnels": {"buy": ["/cart", "order"]}, "person": "0.0.0.0/0"}


def shop(reaches_cart, pays):
    """The chances are for computers and for phones. Also returns, for each, who reached the cart and who paid."""
    rng, lines, carts = random.Random(1), [], ([], [])
    for number in range(1500):
        kind, at = rng.randrange(2), 7 * number
        who = {"client": address(number + 1), "agent": (FIREFOX, PHONE)[kind]}
        lines.append(line(f"/item/{rng.randrange(9)}", at, **who))
        if rng.random() < reaches_cart[kind]:
            lines.append(line("/cart", at + 30, **who))
            carts[kind].append(rng.random() < pays[kind])
            if carts[kind][-1]:
                lines.append(line("/pay", at + 60, method="POST", status=303, **who))
    return lines, carts


def outcomes(result):
    return [rule for rule in result.rules.to_pylist() if rule["consequent"].startswith("outcome=")]


def test_who_drops_out_and_who_reaches_the_goal(mine):
    lines, (computers, phones) = shop((0.3, 0.3), (0.6, 0.15))
    result = mine(lines, **NAMED)
    found = {rule["consequent"]: rule for rule in outcomes(result)}
    assert [rule["rank"] for rule in outcomes(result)] == [1, 2]
    assert found["outcome=goal order"]["antecedent"] == ["device=desktop"]
    assert found["outcome=goal order"]["count"] == sum(computers)
    own, everyone = (1 - sum(some) / len(some) for some in (phones, phones + computers))
    assert found["outcome=buy: out before order"]["sentence"] == (
        f"Of the visits that use a phone and reach /cart in the funnel “buy”, {own:.0%} drop out before order, "
        f"against {everyone:.0%} of all that reach it."
    )


def test_those_who_begin_more_often_do_not_seem_to_drop_out_more(mine):
    found = outcomes(mine(shop((0.1, 0.6), (0.4, 0.4))[0], **NAMED))
    assert [(rule["antecedent"], rule["consequent"]) for rule in found] == [
        (["device=mobile"], "outcome=goal order")
    ]


def test_nothing_is_said_of_chance_or_of_beginning_at_the_goal(mine):
    named = NAMED | {"goal": "item=/item/3", "funnels": {"old": ["/cart", "gone"]}}
    result = mine(shop((0.3, 0.3), (0.4, 0.4))[0], **named)
    assert outcomes(result) == []
    assert any("“old” was left out" in warning for warning in result.warnings)
