"""The tables on disk, and the public tables and views that SQL sees."""

# The fitted profiles, with a row for each page. They outlive the sessions, so that they keep their numbers.
MODEL = "profile_model"
# So does the text of pages, by their names, which spares fetching them again.
CACHE = "page_cache"

# A table that no stage has written yet is empty, with these columns.
STORED = {
    "requests": """log int, file text, line bigint, time timestamp, peer text, forwarded text, agent text,
        method text, host text, path text, query text, status smallint, bytes bigint, referrer text,
        purpose text, utc_offset smallint, logs_agent boolean, kind text, origin text""",
    "rejects": "file text, line bigint, reason text, text text",
    "urls": "url_id int, url text, masked_url text",
    "public_urls": "url_id int",  # enough people saw these to need no mask
    "sessions": """session_id int, client text, network text, agent text, started timestamp,
        ended timestamp, views int, robot text, robot_class text, robot_reason text""",
    "page_views": """session_id int, position int, time timestamp, url_id int, referrer text,
        utc_offset smallint""",
    "assignments": "session_id int, profile_id int",
    "memberships": "session_id int, profile_id int, membership double",
    "profiles": """profile_id int, name text, medoid_session_id int, stability double,
        entry_url text, exit_url text, usual_path text[]""",
    "profile_sections": """profile_id int, section text, pages bigint, degree double, share double,
        lift double""",
    "profile_distances": "profile_id int, other_id int, distance double",
    "pages": "url_id int, outcome text, title text, language text, text text",
    "site_pages": "url text, url_id int, title text, topic_id int, noindex boolean",
    "links": "url text, target text, in_text boolean",
    "topics": """topic_id int, name text, summary text, phrases text[], typical_url_ids int[], group_id int,
        group_name text""",
    "url_topics": "url_id int, topic_id int",
    "topic_comparison": "terms text, k bigint, ei double, shuffled_ei double",
    "rules": """kind text, antecedent text[], consequent text, support double, confidence double, lift double,
        p_value double, needs_content boolean, sentence text, base_rate double, count bigint, rank bigint,
        repeats bigint""",
    "rule_counts": "support double, confidence double, without_topics bigint, with_topics bigint",
}

VIEWS = {
    "requests": """
        select file, line, time, coalesce(origin, peer) as client, agent, method, host, path, query,
            status, bytes, referrer, kind, peer, forwarded, purpose, utc_offset
        from stored.requests""",
    "rejects": "from stored.rejects",
    "urls": """
        select url_id, url,
            if(masked_url is null or url_id in (from stored.public_urls), url, masked_url) as safe_url
        from stored.urls""",
    "sessions": """
        select session_id, client, network, started, ended, robot, profile_id,
            agent, views, robot_class, robot_reason
        from stored.sessions left join stored.assignments using (session_id)""",
    "page_views": "from stored.page_views",
    "session_urls": "select distinct session_id, url_id from stored.page_views",
    "profiles": "from stored.profiles",
    "memberships": "from stored.memberships",
    "profile_sections": "from stored.profile_sections",
    "profile_distances": "from stored.profile_distances",
    **{
        name: f"from stored.{name}"
        for name in (
            "pages",
            "site_pages",
            "links",
            "topics",
            "url_topics",
            "topic_comparison",
            "rules",
            "rule_counts",
        )
    },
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
