"""What each maker's AI crawlers take, beside the visits that its assistant sends."""

import re
from dataclasses import dataclass, field

import pyarrow as pa

from footfall.privacy.names import masked_names
from footfall.store.query import Database
from footfall.visits.visitors.agents import declared_robots

_MOST_AGENTS = 5000  # the busiest; naming one takes a search through a long list
# Patterns for each maker's crawlers, and for the source of a visit from its assistant.
_MAKERS = {
    "OpenAI": ("gpt|oai-", "chatgpt|openai"),
    "Anthropic": ("claude|anthropic", "claude"),
    "Perplexity": ("perplexity", "perplexity"),
    "Google": ("google|gemini", "gemini"),
    "Microsoft": ("azure|copilot", "copilot"),
    "Meta": ("meta-|facebook", r"meta\.ai"),
    "Mistral": ("mistral", "mistral"),
}
_AGENTS = f"""
    select agent, count(*) as requests, coalesce(sum(bytes), 0)::bigint,
        count(*) filter (status in (401, 402, 403, 406, 429, 444, 451))
    from requests where agent is not null and kind not in ('unselected', 'duplicate')
    group by agent order by requests desc, agent limit {_MOST_AGENTS}"""
# An assistant may send its tag and no referrer.
_SENT = r"""
    select source, count(*) from stored.sessions where robot is null and (channel = 'assistant'
        or regexp_full_match(source, 'chatgpt\.com|openai|perplexity(\.ai)?|(claude|meta|chat\.mistral)\.ai'))
    group by source"""


@dataclass
class Maker:
    """One maker of AI crawlers, or a crawler whose maker has no known assistant."""

    name: str
    crawlers: list[str] = field(default_factory=list)
    requests: int = 0
    bytes: int = 0
    refused: int = 0  # requests that the server turned away
    visits: int = 0  # by people


def read_ai_makers(database: Database) -> list[Maker]:
    """The makers by their crawlers' requests, of every kind, and so also those that are always refused."""
    agents, makers = database.sql(_AGENTS).fetchall(), dict[str, Maker]()
    names, classes = declared_robots(pa.array([row[0] for row in agents], pa.string()))
    named = zip(names.to_pylist(), masked_names(names).to_pylist(), classes.to_pylist(), agents, strict=True)
    for name, masked, robot_class, (_, requests, size, refused) in named:
        if robot_class == "ai":
            known = _maker(name, 0) or masked or name
            maker = makers.setdefault(known, Maker(known))
            maker.crawlers = list(dict.fromkeys([*maker.crawlers, masked or name]))
            maker.requests += requests
            maker.bytes += size
            maker.refused += refused
    for source, visits in database.sql(_SENT).fetchall():
        if known := _maker(source or "", 1):
            makers.setdefault(known, Maker(known)).visits += visits
    return sorted(makers.values(), key=lambda maker: (-maker.requests, maker.name))


def _maker(text: str, column: int) -> str | None:
    return next((name for name, own in _MAKERS.items() if re.search(own[column], text, re.IGNORECASE)), None)
