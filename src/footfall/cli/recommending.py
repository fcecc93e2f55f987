"""The commands `recommend` and `serve`."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from footfall.cli.console import Console
from footfall.errors import FootfallError
from footfall.terminal import counted, printable

if TYPE_CHECKING:
    from footfall.recommend.recommender import Recommendations

PORT = 8340
_MAX_LINE_BYTES = 1 << 20  # so that input with no line ends cannot fill the memory
_READ_BYTES = 1 << 16  # a pipe's usual capacity


def _recommend(
    console: Console,
    pages: list[str],
    store: str,
    top: int | None,
    host: str | None,
    format: str,
    export: str | None,
) -> None:
    from footfall.recommend.recommender import Recommender, check_top
    from footfall.serve.static import export_related

    if (export and pages) or ("-" in pages and len(pages) > 1):
        raise FootfallError("give either pages, or -, or --export")
    check_top(top := top if top is not None else 10 if export else 5)
    host = host and host.lower()
    if export:
        count = export_related(recommender := Recommender(store), export, top, host)
        site = next((page.url.partition("/")[0] for page in recommender.public_pages(host)), "")
        exported = counted(count, "page") + (f" of {printable(site)}" if site else "")
        console.say(f"Wrote the script and what is related to {exported} into {export}.")
    elif pages == ["-"]:
        _recommend_for_each_line(store, top, host)
    else:
        answer = Recommender(store).recommend(pages, top, host)
        plain = vars(answer) | {"pages": [page._asdict() for page in answer.pages]}
        print(json.dumps(plain) if format == "json" else _as_text(answer))


def _recommend_for_each_line(store: str, top: int, host: str | None) -> None:
    import msgspec

    from footfall.recommend.engine import Engine

    engine = Engine(store)
    for visits in _read_visits():
        for pages, *_ in engine.rank_pages(visits, top, host):
            line = msgspec.json.encode(pages).decode()
            # msgspec is faster, but leaves unescaped some characters that a terminal would obey.
            is_safe = line.isascii() and "\x7f" not in line
            sys.stdout.write(f"{line if is_safe else json.dumps(pages, separators=(',', ':'))}\n")
        sys.stdout.flush()


def _as_text(answer: "Recommendations") -> str:
    lines = ["No profile is likely yet."]
    if answer.profile_id:
        lines = [f"Likely profile: {answer.profile_id}, {answer.profile_name} ({answer.profile_chance:.0%})"]
    for rank, page in enumerate(answer.pages, 1):
        lines += [f"{rank:3}  {page.url}", f"     {page.title}. {page.reason} ({page.score:.0%})."]
    if not answer.pages:
        lines.append(
            "No page to suggest. A page needs three visitors, or a link from a public page with --site."
        )
    return "\n".join(map(printable, lines))


def _read_visits() -> Iterator[list[list[str]]]:
    """Yield standard input's visits in batches of the lines at hand, so a waiting program is answered."""
    rest, number, chunk = b"", 0, b"\n"
    while chunk:
        chunk = sys.stdin.buffer.read1(_READ_BYTES)  # type: ignore[union-attr]
        *lines, rest = (rest + (chunk or b"\n")).split(b"\n")
        visits = []
        for line in lines:
            number += 1
            if (visit := _parse_visit(line)) is not None:
                visits.append(visit)
            elif line.strip():
                yield visits
                raise FootfallError(f'line {number} is no JSON array of pages, such as ["/", "/library"]')
        yield visits
        if len(rest) > _MAX_LINE_BYTES:
            raise FootfallError(f"line {number + 1} is over 1 MiB. Give one visit on each line.")


def _parse_visit(line: bytes) -> list[str] | None:
    try:
        pages = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return pages if isinstance(pages, list) and all(isinstance(page, str) for page in pages) else None


def _serve(console: Console, store: str, host: str, port: int, allow_origin: list[str]) -> None:
    from footfall.serve.app import recommender_app
    from footfall.serve.server import run

    def announce(address: str) -> None:
        console.say(f"Listening on {address}. Try {address}/recommendations.json?page=/")

    run(recommender_app(store, allow_origin), host, port, announce)


def add_commands(command: Callable[[str, Callable[..., None], str], argparse.ArgumentParser]) -> None:
    """Declare both commands. `command` adds one from its name, its function and its help."""
    recommend = command("recommend", _recommend, "suggest the next pages, after those seen so far")
    recommend.add_argument(
        "pages",
        nargs="*",
        metavar="PAGE",
        help="the current one last, or - for a JSON array on each input line",
    )
    recommend.add_argument("--store", required=True, metavar="DIR")
    recommend.add_argument("--top", type=int, metavar="N", help="how many (default: 5, or 10 with --export)")
    recommend.add_argument(
        "--host", metavar="NAME", help="the site, if the store has several (default: the busiest)"
    )
    recommend.add_argument("--format", choices=["text", "json"], default="text", help="default: text")
    recommend.add_argument(
        "--export", metavar="DIR", help="write the script and a JSON file, for a static site"
    )

    serve = command("serve", _serve, "run a server that suggests pages to visitors")
    serve.add_argument("--store", required=True, metavar="DIR")
    serve.add_argument(
        "--host", default="127.0.0.1", metavar="ADDRESS", help="to listen on (default: %(default)s)"
    )
    serve.add_argument(
        "--port", type=int, default=PORT, metavar="N", help="default: %(default)s; 0 for any free one"
    )
    serve.add_argument(
        "--allow-origin", action="append", default=[], metavar="ORIGIN",
        help="another origin whose pages may ask, such as https://example.org; may be repeated",
    )  # fmt: skip
