"""What visits achieve: goals, funnels and searches on the site, counted as `footfall stats` counts them."""

from typing import Any

from footfall.queries.goals import funnel, suggest_goals
from footfall.queries.stats import stats
from footfall.report.workspace import LISTED, Rows, Workspace, differs
from footfall.store.selection import Selection

_SPLITS = ("profile", "channel", "source")
_GROUPS = 8  # of each split, the largest
_MOST_TERMS = 1000  # the commonest


def read_goals(workspace: Workspace, selection: Selection) -> dict[str, Any]:
    """The goals with their rates by profile, channel and source, or else suggestions, and the funnels."""
    store = workspace.database, workspace.manifest, selection

    def counted(*by: str, top: int | None = None) -> Rows:
        return list(stats(*store, by, top=top, pools_rare=True).to_pylist())

    goals = counted("goal", top=LISTED) if selection.goals else []
    for split in _SPLITS if goals else ():
        groups = [group for group in counted(split, top=_GROUPS + 1) if group[split] is not None][:_GROUPS]
        reached = {(row["goal"], row[split]): row["visits"] for row in counted("goal", split)}
        for goal in goals:
            goal[split] = [
                {
                    "name": group[split],
                    "visits": group["visits"],
                    "count": count,
                    "share": count / group["visits"],
                }
                for group in groups
                for count in [reached.get((goal["goal"], group[split]), 0)]
            ]
    funnels = workspace.settings.funnels
    return {
        "goals": [goal | {"step": selection.goals[goal["goal"]]} for goal in goals],
        "suggested": [] if goals else suggest_goals(*store),
        "funnels": {name: funnel(*store, steps).to_pylist() for name, steps in funnels.items()},
        **_searches(counted("search", top=_MOST_TERMS)),
    }


def _searches(terms: Rows) -> dict[str, Rows]:
    """The commonest terms, and those after which most leave, clearly more often than after the others."""
    visits, exits = (sum(term[figure] for term in terms) for figure in ("visits", "exits"))
    rows = []
    for term in terms:
        rest = visits - term["visits"]
        share, others = term["exits"] / term["visits"], (exits - term["exits"]) / max(1, rest)
        is_clear = share > max(0.5, others) and differs(share, term["visitors"], others, rest)
        figures = {"share": share, "others": others, "is_clear": is_clear}
        rows.append(term | figures | {"name": term["search"], "count": term["visits"]})
    last = sorted((row for row in rows if row["share"] >= 0.5), key=lambda row: -row["exits"])
    return {"searches": rows[:LISTED], "last_searches": last[:LISTED]}
