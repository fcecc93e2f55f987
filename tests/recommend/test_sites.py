"""Each site of a folder gets only its own pages, by every way out."""

import json
from pathlib import Path

import httpx
import pytest
from traffic import combined, visits

import footfall

SITES = "shop.example.org", "blog.example"


def sites(pages):
    return {(page["url"] if isinstance(page, dict) else page.url).split("/")[0] for page in pages}


@pytest.fixture
def recommender(write):
    footfall.mine([write(combined(visits(site))) for site in SITES], store="store", report=None)
    return footfall.Recommender("store")


def test_recommendations_never_cross_to_another_site(recommender, run, serving):
    with (
        serving(footfall.recommender_app("store")) as url,
        httpx.Client(base_url=url, trust_env=False) as client,
    ):
        for site in SITES:
            command = "recommend", "--store", "store", "--host", site
            assert run(*command, "--export", site)[0] == 0
            answers = [
                recommender.recommend(["/about"], 20, f"www.{site}").pages,
                recommender.recommend([f"https://www.{site}/never/seen"], 20).pages,
                json.loads(run(*command, "--format", "json", "/about")[1])["pages"],
                json.loads(Path(site, "recommendations.json").read_text())["pages"],
                client.get("/recommendations.json", params={"page": "/", "host": site}).json()["pages"],
                client.get("/recommendations.json?page=/", headers={"host": f"{site}:443"}).json()["pages"],
            ]
            assert list(map(sites, answers)) == [{site}] * len(answers)


def test_a_host_that_is_none_of_the_sites_gets_nothing(recommender, run):
    assert recommender.recommend(["/about"], host="third.example").pages == []
    assert (
        "no public page"
        in run("recommend", "--store", "store", "--host", "third.example", "--export", "x")[2]
    )


def test_a_small_site_gets_no_page_of_a_large_one(write):
    logs = write(combined(visits(SITES[0], 60))), write(combined(visits(SITES[1], 1)))
    footfall.mine(logs, store="store", report=None)
    recommender = footfall.Recommender("store")
    assert recommender.recommend(["https://blog.example/shop/1"]).pages == []
    assert sites(recommender.recommend(["/shop/1"], host="www.shop.example.org").pages) == {""}
