import asyncio
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from helpers import address, visit_lines
from openapi_schema_validator import validate as validate_value
from openapi_spec_validator import validate
from starlette.applications import Starlette
from starlette.responses import Response

import footfall
from footfall.serve import reloading
from footfall.serve.app import recommender_app
from footfall.serve.server import TimedProtocol

API = "/recommendations.json"
LIBRARY = ["/library/", "/library/loans/overview.html"]


@pytest.fixture(scope="module")
def client(server):
    with httpx.Client(base_url=server, trust_env=False) as client:
        yield client


def hrefs(response):
    return [page["href"] for page in response.raise_for_status().json()["pages"]]


def test_it_listens_on_loopback_and_is_healthy(server, client):
    assert server.startswith("http://127.0.0.1:")
    assert client.get("/health").json() == {"status": "ok"}


def test_it_answers_as_python_does_and_as_it_describes(client, recommender):
    answer = client.get(API, params={"page": [*LIBRARY, "/reset/abc?token=1"], "top": 3}).json()
    found = recommender.recommend([*LIBRARY, "/reset/abc"], top=3)
    assert answer == {
        "profile": found.profile_id,
        "pages": [page._asdict() for page in found.pages],
        "seen": LIBRARY,
    }
    validate(described := client.get("/openapi.json").json())
    validate_value(
        answer, described["paths"][API]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
    )


def test_concurrent_requests_get_their_own_answers(client, recommender):
    asked = [([page.url], 1 + n % 40) for n, page in enumerate(recommender.public_pages()[:120])]
    with ThreadPoolExecutor(16) as pool:
        found = list(
            pool.map(lambda query: hrefs(client.get(API, params={"page": query[0], "top": query[1]})), asked)
        )
    assert found == [[page.href for page in recommender.recommend(*query).pages] for query in asked]


def test_the_cookie_stands_in_for_the_pages(client):
    kept = client.get(API, headers={"cookie": f"other=1; footfall={'|'.join(LIBRARY)}; more=2"})
    assert hrefs(kept) == hrefs(client.get(API, params={"page": LIBRARY})) != hrefs(client.get(API))
    assert "set-cookie" not in kept.headers
    assert kept.headers["cache-control"] == "no-store"


def test_global_privacy_control_leaves_only_the_current_page(client):
    headers = {"sec-gpc": "1", "cookie": "footfall=/library/"}
    private = client.get(API, params={"page": [*LIBRARY, "/"], "index": True}, headers=headers)
    assert hrefs(private) == hrefs(client.get(API, params={"page": "/"}))
    assert private.json()["seen"] == []
    assert "Max-Age=0" in private.headers["set-cookie"]
    assert hrefs(client.get(API, headers=headers)) == hrefs(client.get(API))


@pytest.mark.parametrize(
    ("query", "status", "word"),
    [
        ("top=0", 400, "top"),
        ("top=101", 400, "top"),
        ("top=x", 400, "top"),
        ("pages=/a", 400, "parameters"),
        ("page=", 400, "path"),
        ("page=/a%00", 400, "path"),
        ("page=/%ff", 400, "UTF-8"),
        ("page=/" + "a" * 3000, 400, "2,048"),
        ("page=/&" * 101, 400, "100 pages"),
        ("page=/a&" * 2000, 414, "8,192"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_query_is_refused(client, query, status, word):
    response = client.get(f"{API}?{query}")
    assert response.status_code == status
    assert word in response.json()["error"]


@pytest.mark.parametrize(
    ("value", "status"), [("/a|" * 700, 431), ("/a|" * 20_000, 431), ("junk", 400), ("/a||/b", 400), ("/%zz", 400), ("/%0a", 400), ("/<é", 400)],
    ids=lambda value: str(value)[:12],
)  # fmt: skip
def test_a_bad_cookie_is_refused_and_deleted(client, value, status):
    response = client.get(API, headers={b"cookie": f"footfall={value}".encode()})
    assert (response.status_code, "Max-Age=0" in response.headers["set-cookie"]) == (status, True)


def test_bodies_are_refused(client):
    assert client.request("GET", API, content=b"x" * 5_000_000).status_code == 413
    assert client.post(API, json=LIBRARY).status_code == 405


def test_a_header_without_end_is_cut_off(server):
    with socket.create_connection(("127.0.0.1", int(server.rpartition(":")[2])), timeout=10) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nx: " + b"a" * 66_000)
        assert connection.recv(1000).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize("sent", [b"", b"GET /hea", b"GET /health HTTP/1.1\r\nhost: a\r\n\r\nGET /hea"])
def test_a_request_that_is_never_finished_is_dropped(serving, monkeypatch, sent):
    monkeypatch.setattr("footfall.serve.server.REQUEST_SECONDS", 0.1)
    with (
        serving(Starlette(), http=TimedProtocol) as site,
        socket.create_connection(("127.0.0.1", int(site.rpartition(":")[2])), timeout=3) as connection,
    ):
        connection.sendall(sent)
        assert connection.makefile("rb").read().count(b"HTTP/1.1") == sent.count(b"HTTP/1.1")


def test_a_slow_answer_is_not_dropped(serving, monkeypatch):
    async def slow(scope, receive, send):
        await asyncio.sleep(0.3)
        await Response("late")(scope, receive, send)

    monkeypatch.setattr("footfall.serve.server.REQUEST_SECONDS", 0.1)
    with serving(slow, http=TimedProtocol, lifespan="off") as site:
        assert httpx.get(site, trust_env=False).text == "late"


@pytest.mark.parametrize("path", ["/", "/footfall.json", "/data/", "/%2e%2e/footfall.json", "/health/"])
def test_nothing_else_is_served(client, path):
    assert client.get(path).status_code == 404


def test_only_named_origins_may_read(demo, client, server, serving):
    def allowed(address, origin):
        return client.get(address + API, headers={"origin": origin}).headers.get(
            "access-control-allow-origin"
        )

    with serving(recommender_app(demo.store, ["https://Example.org:443/"])) as named:
        assert allowed(named, "https://example.org") == "https://example.org"
        assert allowed(named, "https://example.org.test") is allowed(server, "https://example.org") is None
    with pytest.raises(footfall.FootfallError, match="no origin"):
        recommender_app(demo.store, ["*"])


def test_a_port_in_use_is_explained(run, demo, server):
    assert "Try another --port" in run("serve", "--store", demo.store, "--port", server.rpartition(":")[2])[2]


def test_a_mounted_application_follows_the_store_with_no_failed_request(write, monkeypatch, serving, client):
    monkeypatch.setattr(reloading, "CHECK_SECONDS", 0.01)
    store, app, answers = Path("store").resolve(), Starlette(), []
    footfall.mine(write(visit_lines([["/", "/old"]] * 3)), store=store, report=None)
    app.mount("/footfall", recommender_app(store))

    def change():
        footfall.ingest(write(visit_lines([["/about"]] * 3 + [["/", "/new"]] * 20)), store=store)
        time.sleep(0.1)
        footfall.mine(store=store, report=None)
        wait_for(["/new"])
        manifest = (store / "footfall.json").read_bytes()
        (store / "footfall.json").write_text("damaged")
        time.sleep(0.1)
        (store / "footfall.json").write_bytes(manifest)
        footfall.forget(store=store, client=address(1))
        wait_for([])

    def wait_for(answer):
        deadline = time.monotonic() + 20
        while answers[-1] != answer:
            assert time.monotonic() < deadline
            time.sleep(0.01)

    with serving(app) as site, ThreadPoolExecutor(1) as pool:
        changing = pool.submit(change)
        while not changing.done():
            answer = hrefs(client.get(f"{site}/footfall{API}?page=/&top=1"))
            answers += [answer] * (answers[-1:] != [answer])
            time.sleep(0.002)
        changing.result()
        assert answers == [["/old"], ["/new"], []]
        assert client.get(f"{site}/footfall/health").status_code == 503
