"""The tables on disk, and the public views that SQL sees."""

import re

from footfall.store.attributes import ATTRIBUTES, STORED_ATTRIBUTES

# A table that has no files yet is empty, with these columns.
STORED = {
    # The request layer.
    "requests": """log int, file text, line bigint, time timestamp, peer text, forwarded text, agent text,
        method text, host text, path text, query text, status smallint, bytes bigint, referrer text,
        purpose text, utc_offset smallint, logs_agent boolean, duration_ms float, content_type text,
        cache_status text, country text, logs_referrer boolean,
        kind text, origin text, session_id int, file_site text""",  # these four are in `labels`, row for row
    "rejects": "file text, line bigint, reason text, text text",
    # The session layer.
    "urls": "url_id int, url text, masked_url text",
    "safe_urls": "url_id int, safe_url text",  # for pages whose readers call for another mask, or none
    "sessions": """session_id int, client text, agent text, started timestamp, ended timestamp, views int,
        robot text, robot_class text, robot_reason text, person_percent tinyint, person_reason text,
        visitor_id int, entry_url_id int, exit_url_id int, address_key int, browser_key int, """
    + ", ".join(f"{attribute.name} {attribute.type}" for attribute in STORED_ATTRIBUTES),
    "page_views": """session_id int, position int, time timestamp, url_id int, referrer text,
        utc_offset smallint""",
    # The models.
    "assignments": "session_id int, profile_id int",
    "memberships": "session_id int, profile_id int, membership double",
    "profiles": """profile_id int, name text, medoid_session_id int, stability double,
        entry_url text, exit_url text, usual_path text[], group_id int, group_name text""",
    "profile_sections": """profile_id int, section text, pages bigint, degree double, share double,
        lift double""",
    "profile_distances": "profile_id int, other_id int, distance double",
    "pages": "url_id int, outcome text, title text, language text, text text",
    "site_pages": "url text, url_id int, title text, topic_id int, noindex boolean",
    "links": "url text, target text, in_text boolean",
    "topics": """topic_id int, name text, summary text, phrases text[], typical_url_ids int[], group_id int,
        group_name text""",
    "url_topics": "url_id int, topic_id int",
    "subtopics": """subtopic_id int, name text, summary text, phrases text[], typical_url_ids int[],
        topic_id int""",
    "url_subtopics": "url_id int, subtopic_id int",
    "topic_comparison": "terms text, k bigint, ei double, shuffled_ei double",
    "rules": """kind text, antecedent text[], consequent text, support double, confidence double, lift double,
        p_value double, needs_content boolean, sentence text, base_rate double, count bigint, rank bigint,
        repeats bigint, surprise double""",
    "rule_counts": "support double, confidence double, without_topics bigint, with_topics bigint",
}

# What a host loses to become a site. A bare address or localhost loses all, and so is of the default site.
NO_PART_OF_SITE = r"^(www\.|(localhost|[\d.]+|.*:.*)$)"
HOST = "coalesce(host, file_site)"  # of a stored request: as logged, or else as its file shows it


def site_of(host: str) -> str:
    return re.sub(NO_PART_OF_SITE, "", host)


def site_of_host(host: str) -> str:
    """SQL for the site of a request's host."""
    return (
        f"coalesce(nullif(regexp_replace({host}, '{NO_PART_OF_SITE}', ''), ''), getvariable('default_site'))"
    )


def site_of_page(name: str, otherwise: str = "default_site") -> str:
    """SQL for the site in a page's name, or else for the variable."""
    return f"coalesce(nullif(split_part({name}, '/', 1), ''), getvariable('{otherwise}'))"


def site_label(site: str) -> str:
    return f"if({site} is not distinct from getvariable('unlabelled_site'), '', {site})"


def _label(name: str) -> str:
    """SQL that does to a page's stored name what `footfall.urls.labels` does."""
    return f"{site_label(site_of_page(name))} || {name}[strpos({name}, '/'):]"


_ATTRIBUTE_COLUMNS = ", ".join(
    f"{attribute.sql or attribute.name} as {attribute.name}"
    for attribute in ATTRIBUTES
    if attribute.name != "network"  # which has an earlier position
)
_AS_STORED = (
    *("rejects", "page_views", "profiles", "memberships", "profile_sections", "profile_distances", "pages"),
    *("site_pages", "links", "topics", "url_topics", "topic_comparison", "rules", "rule_counts"),
    *("subtopics", "url_subtopics"),
)

VIEWS = {
    "requests": f"""
        select file, line, time, coalesce(origin, peer) as client, agent, method, {HOST} as host, path, query,
            status, bytes, referrer, kind, peer, forwarded, purpose, utc_offset,
            session_id, round(duration_ms::double, 3) as duration_ms, content_type, cache_status, country
        from stored.requests""",
    "urls": f"""
        select url_id, {_label("url")} as url, {_label("safe_url")} as safe_url
        from (
            select url_id, url, coalesce(safe_url, masked_url, url) as safe_url
            from stored.urls left join stored.safe_urls using (url_id))""",
    # The grouping tells DuckDB that each id comes once, so that it skips a join whose columns are not used.
    "sessions": f"""
        with page as not materialized (
            select url_id, url, {site_of_page("url", "unlabelled_site")} as site
            from (select url_id, any_value(url) as url from urls group by url_id))
        select session_id, client, network, started, ended, robot, profile_id,
            agent, views, robot_class, robot_reason, visitor_id, {_ATTRIBUTE_COLUMNS},
            person_percent / 100 as person_probability, person_reason
        from stored.sessions left join stored.assignments using (session_id)
        left join page entry on entry.url_id = entry_url_id
        left join page exit on exit.url_id = exit_url_id""",
    **{name: f"from stored.{name}" for name in _AS_STORED},
    "session_urls": "select distinct session_id, url_id from stored.page_views",
    "profile_topics": """
        select profile_id, topic_id, count(*) / sum(count(*)) over (partition by profile_id) as share
        from stored.assignments join stored.page_views using (session_id) join url_topics using (url_id)
        group by profile_id, topic_id""",
    # The first paper's Xi, Xij and Degree views.
    "profile_sizes": "select profile_id, count(*) as sessions from stored.assignments group by profile_id",
    "profile_url_counts": """
        select profile_id, url_id, url, count(*) as sessions
        from stored.assignments join session_urls using (session_id) join urls using (url_id)
        group by profile_id, url_id, url""",
    "profile_urls": """
        select profile_id, url, counts.sessions / sizes.sessions as degree,
            url_id, counts.sessions, sizes.sessions as profile_sessions
        from profile_url_counts counts join profile_sizes sizes using (profile_id)""",
}
