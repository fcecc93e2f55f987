"""The state of a page, all of which is in its address. The names are those of the command line's options."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any
from urllib.parse import quote, urlencode

from footfall.errors import FootfallError
from footfall.store.conditions import checked_name

_MOST_VALUES = 40  # each filter is a pass over the visits
_LONGEST = 2000  # characters of a value; a page's name is cut at half of that
_FILTER_FORM = ("name", "test", "value")  # the fields of the form that adds a filter


@dataclass(frozen=True)
class Address:
    path: str = "/"
    page: str = ""  # whose story is told
    step: tuple[str, ...] = ()
    by: str = ""
    since: str = ""
    until: str = ""
    where: tuple[str, ...] = ()
    compare: str = ""
    chart: str = ""  # the figure that is drawn, if not visits
    show: tuple[str, ...] = ()  # the open tabs, where those are not a panel's first

    @classmethod
    def read(cls, path: str, pairs: Iterable[tuple[str, str]]) -> "Address":
        """Check the names of the parameters. Their values are checked by the queries that take them."""
        given: dict[str, list[str]] = {}
        defaults = {field.name: field.default for field in fields(cls) if field.name != "path"}
        for count, (name, value) in enumerate(pairs):
            if count >= _MOST_VALUES or len(value) > _LONGEST:
                raise FootfallError("this address is too long. Remove some filters or steps.")
            if value.strip():
                given.setdefault(checked_name(name, [*defaults, *_FILTER_FORM], "the address"), []).append(
                    value
                )
        typed = [given.pop(name, [""])[-1] for name in _FILTER_FORM]
        if all(typed):
            given.setdefault("where", []).append("".join(typed))
        values: dict[str, Any] = {
            name: some[-1] if defaults[name] == "" else tuple(some) for name, some in given.items()
        }
        return cls(path, **values)

    def but(self, **changes: Any) -> "Address":
        return replace(self, **changes)

    def at(self, path: str, **changes: Any) -> "Address":
        """Another kind of page, for the same dates and filters."""
        return Address(path, since=self.since, until=self.until, where=self.where, compare=self.compare).but(
            **changes
        )

    def filtered(self, condition: str) -> "Address":
        return self.but(where=tuple(dict.fromkeys([*self.where, condition])))

    def pairs(self, *left_out: str) -> list[tuple[str, str]]:
        """The parameters, as a form must repeat them."""
        values = {
            name: value for name, value in vars(self).items() if value and name not in ("path", *left_out)
        }
        return [
            (name, one)
            for name, value in values.items()
            for one in ([value] if isinstance(value, str) else value)
        ]

    def __str__(self) -> str:
        return f"{self.path}?{urlencode(self.pairs(), safe='/=:*!', quote_via=quote)}".removesuffix("?")
