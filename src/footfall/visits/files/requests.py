"""Turn a window's lines into its requests: each once, with its client and its site."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Ints, Mask, codes
from footfall.settings import Settings
from footfall.urls import sites_of
from footfall.visits.files.duplicates import find_duplicates
from footfall.visits.files.series import LogIndex
from footfall.visits.files.survey import file_sites
from footfall.visits.visitors import proxies


@dataclass(frozen=True)
class DistinctRequests:
    """`columns` has those of a log, and client, is_untrusted, series, ignores_case, site and separate_site.

    The last is the site if that has files of its own. Nothing that a browser did on another counts there.
    """

    columns: dict[str, pa.Array]
    is_kept: Mask  # of each line: it is no duplicate
    labels: dict[str, pa.Array]  # of each line: its origin and file_site

    def of_lines(self, values: Ints, absent: int) -> Ints:
        """The value of each line's request, and `absent` for a duplicate."""
        found = np.full(len(self.is_kept), absent, values.dtype)
        found[self.is_kept] = values
        return found


def distinct_requests(lines: pa.Table, logs: LogIndex, settings: Settings) -> DistinctRequests:
    found, series = columns.arrays(lines), logs.series_of(lines)
    origin, is_untrusted = proxies.origins(found["peer"], found["forwarded"], settings.trusted_proxy)
    found["client"] = columns.coalesce(origin, found["peer"])
    logged = found["host"]
    file_site, is_guess = file_sites(found, series, logs, settings)
    site = _sites(columns.coalesce(logged, file_site))
    certain = np.where(is_guess, -1, codes(site))
    original = find_duplicates(found, series, certain, settings.trusted_proxy)
    # The lesser line may be the one that knows the site.
    telling = np.flatnonzero((original >= 0) & (certain >= 0))
    telling = telling[(certain[original[telling]] < 0) & (codes(logged)[original[telling]] < 0)]
    if len(telling):
        source = np.full(len(series), -1)
        source[original[telling]] = telling
        file_site = columns.coalesce(site.take(pa.array(source, mask=source < 0)), file_site)
    found["host"] = columns.coalesce(logged, file_site)
    found |= {"site": _sites(found["host"]), "is_untrusted": is_untrusted, "series": series}
    found["separate_site"] = _among(found["site"], [sites[0] for sites in logs.sites.values()])
    found["ignores_case"] = logs.ignores_case.take(lines["log"])
    is_kept = original < 0
    kept = columns.arrays(columns.filtered(pa.table(found), is_kept))
    return DistinctRequests(kept, is_kept, {"origin": origin, "file_site": file_site})


def _among(site: pa.DictionaryArray, names: list[str]) -> pa.DictionaryArray:
    is_named = pc.is_in(site.dictionary, pa.array(names, pa.string()))
    return columns.recode(site, pc.if_else(is_named, site.dictionary, columns.NULL_TEXT))


def _sites(host: pa.DictionaryArray) -> pa.DictionaryArray:
    return columns.recode(host, sites_of(host.dictionary))
