"""What is exported: the store's tables with numbered visitors, and a table of events."""

from footfall.store.schema import VIEWS

_SAME_VISITOR = "it.client = visitors.client and it.agent is not distinct from visitors.agent"
# Numbers go by first appearance, so that they say nothing of the addresses.
VISITORS = """
    select row_number() over (order by min((started, session_id))) as visitor, client, agent
    from sessions where client is not null group by client, agent"""
# Those who made requests, but saw no page.
OTHER_VISITORS = f"""
    insert into visitors
    select (select count(*) from visitors) + row_number() over (order by time, hash(client, agent)),
        client, agent
    from (select client, agent, min(time) as time from requests where client is not null group by all) it
    anti join visitors on {_SAME_VISITOR}"""
EVENTS = f"""
    select visitor as user_id, url as event, time as timestamp, session_id, position, profile_id
    from sessions it join visitors on {_SAME_VISITOR}
    join page_views using (session_id) join urls using (url_id)
    where robot is null order by started, session_id, position"""
TABLES = ("events", *VIEWS)

_SECRET = (
    r"(?i)((?:^|[?&;#]|%26|%3F)(?:[\w.\[\]-]*(?:token|secret|passw|pwd|auth|session|signature|credential|mail|"
    r"api[_-]?key|nonce|ticket|jwt|saml)[\w.\[\]-]*|key|code|sig|sid|phpsessid|pass|otp|state|user(?:name)?|login)"
    r"(?:=|%3D))[^&]+"
)
_MAIL = r"[\w.+-]+(@|%40)[\w-]+(\.[\w-]+)*\.[a-zA-Z]{2,}"
_ADDRESS = r"\b(\d{1,3}\.){3}\d{1,3}\b"
_CREDENTIALS = r"//[^/]*@"


# Other views find their page names in this one.
UNNAMED_URLS = f"""
    create or replace view urls as
    select * replace (if(regexp_matches(url, '{_MAIL}|{_ADDRESS}'), safe_url, url) as url)
    from ({VIEWS["urls"]})"""


def _without_secrets(column: str) -> str:
    masked = column
    for pattern, mask in ((_CREDENTIALS, "//"), (_SECRET, r"\1…"), (_MAIL, "…"), (_ADDRESS, "…")):
        masked = f"regexp_replace({masked}, '{pattern}', '{mask}', 'g')"
    return rf"if(regexp_matches({column}, '[=@%]|\.\d+\.'), {masked}, {column})"  # most need no search


def _without_own_address(column: str) -> str:
    return f"if(len(it.client) > 6, replace(it.{column}, it.client, '…'), it.{column})"


def export_query(table: str, addresses: bool) -> str:
    """The query for one of `TABLES`. It needs `VISITORS` as a table of that name."""
    if table == "events":
        return EVENTS
    referrer = f"{_without_secrets('referrer')} as referrer"
    if table not in ("requests", "sessions"):
        # A rejected line is kept whole, with its address and user name.
        private = {"page_views": f"replace ({referrer})", "rejects": "exclude (text)"}
        return f"select * {'' if addresses else private.get(table, '')} from {table}"
    dropped, changed, order = "client", [f"{_without_own_address('agent')} as agent"], "started, session_id"
    if table == "requests":
        dropped, order = "client, peer, forwarded", "file, line"
        path = f"regexp_replace({_without_own_address('path')}, '{_MAIL}', '…', 'g') as path"
        changed += [path, referrer, f"{_without_secrets('query')} as query"]
    columns = "it.*" if addresses else f"it.* exclude ({dropped}) replace ({', '.join(changed)})"
    return f"select visitor, {columns} from {table} it left join visitors on {_SAME_VISITOR} order by {order}"
