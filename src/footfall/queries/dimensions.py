"""What visits can be grouped by, and the names that each group is shown under."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from footfall.errors import FootfallError
from footfall.privacy import LEAST_VISITORS, is_trial
from footfall.privacy.sql import KEYS, PEOPLE, define_masks
from footfall.store import conditions
from footfall.store.conditions import DECLARED, PAGE_COLUMNS, checked_name
from footfall.store.events import Step, kept, searches
from footfall.store.manifest import Manifest
from footfall.store.query import Database
from footfall.store.schema import VIEWS, site_of_page
from footfall.store.selection import Selection

RARE = f"(fewer than {LEAST_VISITORS} people)"  # the row in which rare values are pooled
TIMES = {
    "day": "{}::date",
    "week": "date_trunc('week', {})::date",
    "month": "date_trunc('month', {})::date",
    "hour": "hour({})",
}
NAMES = (*conditions.NAMES, *TIMES)
_OF_VIEWS = {"page": "id", "topic": "topic_id"}  # a visit is in the group of each page that it saw
_MOST_NAMES = 2
_NO_VISITOR_IDS = 1  # the format of store that has none
# Pages that are shown under one name are one group, which has the least of their numbers.
_PAGE_NAMES = """
    select url_id, min(url_id) over (partition by name) as id, name
    from (select url_id, {name} as name from ({urls}))"""


def checked_names(by: str | Iterable[str] | None) -> list[str]:
    """The names in a list, or in text with commas between them."""
    given = (name for part in ([by] if isinstance(by, str) else by or ()) for name in str(part).split(","))
    names = list(dict.fromkeys(name.strip().lower().replace("-", "_") for name in given))
    if len(names) > _MOST_NAMES:
        raise FootfallError(f"--by takes one name or two, not {len(names)}")
    return [checked_name(name, NAMES, "--by") for name in names]


def log_span(manifest: Manifest) -> tuple[int, int]:
    """The times of the store's first and last request."""
    partitions = manifest.partitions
    return (partitions[0].earliest, partitions[-1].latest) if partitions else (0, 0)


@dataclass(frozen=True)
class Grouping:
    """Builds the SQL that puts people's selected visits into groups.

    Names are masked as in an export. With `pools_rare`, they are hidden as in the report.
    """

    database: Database
    manifest: Manifest
    selection: Selection
    names: Sequence[str]
    pools_rare: bool = False

    def visits(self, time_shift: str = "interval 0 day") -> str:
        """A query with a row for each visit in each of its groups.

        It has the columns of `stored.sessions` less the person keys, the `visitor`, a key `NAME_key` for each
        name, and `hits`: the visit's page views in the group. By page or search, `exits` says whether the
        visit ended there.
        """
        has_ids = self.manifest.format_version > _NO_VISITOR_IDS
        columns, joins = [f"{'visitor_id' if has_ids else 'hash(client, agent)'} as visitor"], list[str]()
        for name in self.names:
            key, join = self._key(name, time_shift)
            columns.append(f"{key} as {name}_key")
            joins.append(join)
        if seen := [name for name in self.names if name in _OF_VIEWS]:
            joins.append(f"join ({self._views(seen)}) seen using (session_id)")
        columns.append("hits" if seen else "views as hits")
        if "page" in self.names:
            columns += ["first_position = 1 as entries", "last_position = views as exits"]
        elif "search" in self.names:
            columns.append("searched.time >= ended as exits")
        return f"""
            select own.* exclude ({KEYS}), {", ".join(columns)}
            from (from stored.sessions where robot is null) own {" ".join(joins)}"""

    def shown(self, name: str) -> str:
        """SQL for the name of the group whose key is `NAME_key`."""
        if name == "page" or name in PAGE_COLUMNS:
            return f"(select name from {self._pages()} where url_id = {name}_key)"
        if name in ("profile", "topic"):
            return f"(select name from stored.{name}s where {name}_id = {name}_key)"
        return f"{name}_key"

    def is_same(self, one: str, other: str) -> str:
        """SQL for whether the rows of two tables are of one group."""
        tests = (f"{one}.{name}_key is not distinct from {other}.{name}_key" for name in self.names)
        return " and ".join(tests) or "true"

    def goals(self) -> str:
        """A query for the session_id and the `goal` of each goal that a visit reached."""
        self.database.execute("set variable goals = ?::text[]", [list(self.selection.goals)])
        reached = [
            f"select distinct session_id, getvariable('goals')[{number}] as goal from {events}"
            for number, step in enumerate(self.selection.goals.values(), 1)
            for events in [Step.of(step).events(self.database)]
        ]
        return " union all ".join(reached) or "select 0 as session_id, '' as goal limit 0"

    def _key(self, name: str, time_shift: str) -> tuple[str, str]:
        """SQL for a visit's key, and any join that it needs."""
        if name in TIMES:
            wall = self.selection.clock.wall_sql("started", *log_span(self.manifest))
            return TIMES[name].format(f"({wall} + {time_shift})"), ""
        if name in _OF_VIEWS:
            return f"seen.{name}", ""
        if name in PAGE_COLUMNS:
            return f"{name}.id", f"left join {self._pages()} {name} on {name}.url_id = {PAGE_COLUMNS[name]}"
        if name == "profile":
            return "profile_id", "left join whole.assignments using (session_id)"
        if name == "goal":
            return "goal", f"join ({self.goals()}) using (session_id)"
        if name == "search":
            return "term", f"join ({self._searches()}) searched using (session_id)"
        if name == "host":
            return "sites.shown", f"left join {self._sites()} sites on sites.url_id = entry_url_id"
        attribute = DECLARED[name]
        if attribute.is_free_text or (self.pools_rare and attribute.type == "text" and not attribute.values):
            texts = self._texts(f"(select *, {name} as text from whole.sessions)")
            return f"{name}s.shown", f"left join {texts} {name}s on {name}s.text = own.{name}"
        return f"own.{name}", ""

    def _views(self, names: Sequence[str]) -> str:
        tables = (self._pages() if name == "page" else "stored.url_topics" for name in names)
        return f"""
            select session_id, {", ".join(f"{_OF_VIEWS[name]} as {name}" for name in names)},
                count(*) as hits, min(position) as first_position, max(position) as last_position
            from stored.page_views {" ".join(f"join {table} using (url_id)" for table in tables)}
            group by all"""

    def _pages(self) -> str:
        define_masks(self.database, self.manifest)
        name = "masked_name(safe_url, true)" if self._least_people else "masked_name(url, url = safe_url)"
        return kept(self.database, _PAGE_NAMES.format(name=name, urls=VIEWS["urls"]))

    @property
    def _least_people(self) -> int:
        """How many people must have had a value for it to be shown."""
        return LEAST_VISITORS if self.pools_rare and not is_trial(self.manifest) else 0

    def _texts(self, sessions: str) -> str:
        """A table of how each `text` of these sessions is `shown`. People are counted in the whole store."""
        define_masks(self.database, self.manifest)
        return kept(
            self.database,
            f"""select text, if(people < {self._least_people}, '{RARE}',
                masked_name(without_credentials(text), people >= {LEAST_VISITORS})) as shown, people
            from (
                select text, {PEOPLE} as people from {sessions}
                where robot is null and text is not null group by text)""",
        )

    def _sites(self) -> str:
        """A table of how the site of each page is `shown`."""
        site = site_of_page("url")
        pages = f"(select url_id, {site} as text from stored.urls)"
        texts = self._texts(
            f"(from whole.sessions join whole.page_views using (session_id) join {pages} using (url_id))"
        )
        return kept(self.database, f"select url_id, shown from {pages} join {texts} using (text)")

    def _searches(self) -> str:
        """Each visit's last search for each term that enough people used, and that holds nothing private."""
        table = searches(self.database)
        texts = self._texts(f"(select *, term as text from {table} join whole.sessions using (session_id))")
        return f"""
            select session_id, term, max(time) as time from {table}
            where selected(time, site)
                and term in (select text from {texts} where people >= {LEAST_VISITORS} and shown = text)
            group by all"""
