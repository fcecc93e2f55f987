"""Resolve the links in pages to the names of the site's own pages."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import NULL_TEXT, codes, encode, join, mask, matches, split_once, totals
from footfall.logs.parsing.escapes import percents
from footfall.settings import Settings
from footfall.topics.pages.boilerplate import is_boilerplate
from footfall.topics.pages.text import LONGEST_ADDRESS
from footfall.urls import referring_sites
from footfall.visits.kinds import Kind, path_kinds
from footfall.visits.pages.names import names_among
from footfall.visits.pages.parameters import reduced_queries

_COUNTS = pa.schema({"address": pa.string(), "links": pa.int64(), "in_text": pa.uint64()})


def _resolved(pages: pa.Table) -> pa.Table:
    """The links of some cached pages: the page's row, the whole address, and `in_text`.

    Steps such as `..` stay until the address is named.
    """
    lists = pages["hrefs"].combine_chunks()
    page = lists.value_parent_indices()
    href = pc.replace_substring_regex(lists.flatten(), r"(?s)^\s+|[\t\r\n]|\s*#.*|\s+$", "")
    url, base = (pages[name].cast(pa.string()).combine_chunks() for name in ("url", "base"))
    # A base without a host is of the page's own site, whose label may have changed since it was cached.
    own = join("http://", split_once(url, "/")[0], pc.utf8_slice_codeunits(base, len("http://")))
    path = split_once(pc.if_else(pc.starts_with(base, "http:///"), own, base), "?")[0]
    origin = pc.replace_substring_regex(path, "^([^/]*//[^/]*).*", r"\1")
    folder = join(pc.replace_substring_regex(path, "^([^/]*//.*)/[^/]*$", r"\1"), "/")
    starts = {
        "(?i)^https?://": "",
        r"(?i)^([a-z][a-z\d+.-]*:|$)": NULL_TEXT,
        "^//": "http:",
        "^/": origin.take(page),
        r"^\?": path.take(page),
    }
    cases = pc.make_struct(*(pc.match_substring_regex(href, pattern) for pattern in starts))
    address = join(pc.case_when(cases, *starts.values(), folder.take(page)), href)
    table = pa.table(
        {"page": page, "address": address, "in_text": pages["in_text"].combine_chunks().flatten()}
    )
    return table.filter(pc.less_equal(pc.binary_length(address), LONGEST_ADDRESS))


def counted(pages: pa.Table) -> pa.Table:
    """Each address that these pages link to, with how often they do, and how often in their text."""
    grouped = _resolved(pages).group_by("address", use_threads=False)
    found = grouped.aggregate([([], "count_all"), ("in_text", "sum")])
    return found.rename_columns({"count_all": "links", "in_text_sum": "in_text"})


def targets(
    counts: Sequence[pa.Table], pages: int, known: pa.Array, own_hosts: Sequence[str], settings: Settings
) -> pa.Table:
    """The addresses that are pages of this site: each with its name, its link count, and `is_boilerplate`.

    Like a line of text, a link that half of the pages have is no part of any of them.
    """
    table = pa.concat_tables([_COUNTS.empty_table(), *counts])
    address = encode(table["address"])
    name = encode(_named(address.dictionary, known, own_hosts, settings))
    of_row, size = codes(name)[codes(address)] + 1, len(name.dictionary) + 1
    links, in_text = (
        totals(of_row, table[column].to_numpy(), size)[codes(name) + 1] for column in ("links", "in_text")
    )
    found = {
        "address": address.dictionary,
        "name": name.cast(pa.string()),
        "links": links,
        "is_boilerplate": is_boilerplate(in_text, pages),
    }
    return pa.table(found).drop_null()


def of_pages(pages: pa.Table, targets: pa.Table) -> pa.Table:
    """The rows of the table `links`."""
    found = _resolved(pages)
    target = targets.take(pc.index_in(found["address"], targets["address"]))
    in_text = pc.and_not(found["in_text"], target["is_boilerplate"])
    table = pa.table(
        {
            "url": pages["url"].cast(pa.string()).take(found["page"]),
            "target": target["name"],
            "in_text": in_text,
        }
    )
    table = table.filter(pc.field("url") != pc.field("target"))
    table = table.group_by(["url", "target"], use_threads=False).aggregate([("in_text", "any")])
    return table.rename_columns({"in_text_any": "in_text"})


def _named(addresses: pa.Array, known: pa.Array, own_hosts: Sequence[str], settings: Settings) -> pa.Array:
    """The name that a view of each address has or would have, or NULL if it is no page of this site."""
    labelled = pc.unique(split_once(known, "/")[0]).to_pylist()
    shown_as = dict.fromkeys(own_hosts if "" in labelled else (), "") | {host: host for host in labelled}
    address, query = split_once(pc.replace_substring_regex(addresses, r"^\w+://", ""), "?")
    host, path = split_once(address, "/")
    path = percents(join("/", path.fill_null("")), keep=b"/")
    host_index = pc.index_in(referring_sites(host), referring_sites(pa.array(list(shown_as), pa.string())))
    rows = np.flatnonzero(mask(host_index.is_valid()) & (path_kinds(path, settings) == Kind.PAGE))
    host = pa.array(list(shown_as.values()), pa.string()).take(host_index.take(rows))
    query = reduced_queries(query.take(rows), split_once(known, "?")[1].drop_null())
    ending = join("?", query).fill_null("")

    tail = pc.replace_substring_regex(addresses.take(rows), r"^\w+://[^/?]*", "")
    name = names_among(join("http://", host, tail), known, settings)
    # A page that nobody has viewed must keep its query and its host, or it would pass for another.
    plain = pc.utf8_rpad(pc.ascii_rtrim(path.take(rows), "/"), 1, "/")
    is_cut = mask(query.is_valid()) & ~matches(name, r"\?")
    name = pc.if_else(is_cut, join(pc.if_else(matches(plain, r"/\.\.?(/|$)"), name, plain), ending), name)
    name = pc.if_else(pc.starts_with(name, "/"), join(host, name), name)
    return name.take(pc.index_in(np.arange(len(addresses)), pa.array(rows)))
