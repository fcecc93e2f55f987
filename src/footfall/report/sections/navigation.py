"""Where people get stuck on pages that work, in the latest visits."""

from footfall.report.workspace import Rows, Workspace, differs
from footfall.urls import DOWNLOAD

_SHOWN = 10
_LEAST_VISITORS = 5
# A file has no links to follow, and a task is meant to end at its thanks.
_NATURAL_END = (
    rf"{DOWNLOAD}|\.(txt|log|xml|json|md|conf|ini|sh|py|rb|c|h|patch|diff|ics|gpx|kml)$"
    r"|\b(thanks?|thank-?you|success|confirm(ed|ation)|(order|checkout)-(received|complete)|log-?out|sign-?out)\b"
)
# Leaving the page that one searched for is no fault, so only those who clicked their way there count.
_DEAD_ENDS = f"""
    with reached as (
        select url_id, count(*) as reached, count(distinct visitor) as visitors,
            count(*) filter (next_id is null) as count
        from step where is_latest and step > 1 and not is_cut group by url_id
    ), rated as (
        select url, title, is_public, reached.*, count / reached as share,
            sum(reached) over () - reached as rest,
            (sum(count) over () - count) / greatest(1, rest) as others
        from reached join page using (url_id) where not regexp_matches(url, '{_NATURAL_END}')
    )
    from rated
    where is_public and visitors >= {_LEAST_VISITORS}
        and share >= greatest(0.5, least(1.5 * others, others + 0.25))
    order by count - others * reached desc, url_id limit 100"""
# Going back to a list is ordinary browsing. Opening the same page from it once more is not.
_TO_AND_FRO = f"""
    with move as (
        select least(url_id, next_id) as a, greatest(url_id, next_id) as b, session_id, visitor, repeats
        from step where is_latest and next_id is not null
    ), repeated as (
        select a, b, count(distinct session_id) as count, count(distinct visitor) as visitors
        from move where repeats group by all having visitors >= {_LEAST_VISITORS}
    ), pair as (
        select repeated.*, count(distinct session_id) as moved from move join repeated using (a, b)
        group by all
    ), site as (select count(*) as rest, count(*) filter (repeats) / count(*) as others from move)
    select one.url, other.url as other_url, moved, count, visitors, count / moved as share, rest, others
    from pair join page one on one.url_id = a join page other on other.url_id = b, site
    where one.is_public and other.is_public and share >= greatest(0.1, 2 * others)
    order by visitors desc, a, b limit 100"""
_UNLINKED = f"""
    with known as (
        select url_id, true_url, url, title from page
        where is_public and true_url in (select url from links) order by visits desc, url_id limit 1000
    ), saw as (
        select distinct session_id, visitor, url_id from step semi join known using (url_id)
        where is_latest and step <= 20
    ), total as (select url_id, count(*) as visits from saw group by url_id),
    pair as (
        select one.url_id as a, other.url_id as b, count(*) as count, count(distinct one.visitor) as visitors
        from saw one join saw other on one.session_id = other.session_id and one.url_id <> other.url_id
        group by all having visitors >= {_LEAST_VISITORS}
    ), site as (select count(*) as followed from step where is_latest and step = 1)
    select one.url, one.title, other.url as other_url, other.title as other_title, count, visitors,
        of_one.visits, count / of_one.visits as share, followed - of_one.visits as rest,
        (of_other.visits - count) / greatest(1, rest) as others
    from pair join known one on one.url_id = a join known other on other.url_id = b
    join total of_one on of_one.url_id = a join total of_other on of_other.url_id = b, site
    where (of_one.visits, a) < (of_other.visits, b) and share >= greatest(0.2, 3 * others)
        and (one.true_url, other.true_url) not in (select (url, target) from links)
        and (other.true_url, one.true_url) not in (select (url, target) from links)
    order by visitors desc, a, b limit 100"""


def read_navigation(workspace: Workspace) -> dict[str, Rows | None]:
    """Dead ends, back-and-forth pairs and missing links. `unlinked` is None if no links are known."""

    def significant(rows: Rows, cases: str) -> Rows:
        return [row for row in rows if differs(row["share"], row[cases], row["others"], row["rest"])][:_SHOWN]

    has_links = bool(workspace.rows("from links limit 1"))
    return {
        "dead_ends": significant(workspace.rows(_DEAD_ENDS), "visitors"),
        "to_and_fro": significant(workspace.rows(_TO_AND_FRO), "moved"),
        "unlinked": significant(workspace.rows(_UNLINKED), "visits") if has_links else None,
    }
