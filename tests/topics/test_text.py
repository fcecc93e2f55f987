import io
import zipfile

import pytest
from helpers import CASES

from footfall.topics.pages import parser
from footfall.topics.pages.fetched import Fetched
from footfall.topics.pages.text import read_document
from footfall.topics.terms import count_tokens, languages, ngrams, stems, words


def text_of(body, kind="html", charset=None):
    with parser.Parser() as own:
        return own.parse(Fetched("read", body, kind, charset)).text


def pdf(words):
    stream = f"BT /F 12 Tf 20 100 Td ({words}) Tj ET"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 400 200]/Contents 4 0 R/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>",
        f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
    ]
    return (
        "%PDF-1.4\n"
        + "".join(f"{n} 0 obj\n{body}\nendobj\n" for n, body in enumerate(objects, 1))
        + "trailer<</Root 1 0 R>>"
    ).encode()


def word(*paragraphs):
    body = "".join(
        "<w:p>" + "".join(f"<w:r><w:t>{run}</w:t></w:r>" for run in runs) + "</w:p>" for runs in paragraphs
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(
            "word/document.xml",
            f'<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body>{body}</w:body></w:document>',
        )
    return file.getvalue()


@pytest.mark.parametrize(
    ("case", "kept"),
    [("short", "midnight"), ("aside", "Partner"), ("links", "Chemistry"), ("glue", "interlibrary")],
)
def test_main_text(case, kept):
    text = text_of((CASES / f"main-text.{case}.html").read_bytes())
    assert kept in text
    assert not [noise for noise in ("Cookietext", "Navhome", "alphabeta") if noise in text]


def test_nested_boilerplate_goes_and_a_page_about_cookies_stays():
    page = f'<body class="cookies-unset"><footer><div class="menu"><p class="cookie">x</p></div></footer><section id="cookie-recipes">{"Bake them. " * 200}</section>'
    assert text_of(page.encode()) == ("Bake them. " * 200).strip()


def test_ligatures_and_hyphens():
    assert text_of((CASES / "pdf-ligatures.txt").read_bytes(), "text").lower().split() == [
        "office",
        "staff",
        "handle",
        "renewals",
    ]


@pytest.mark.parametrize(
    ("body", "kind", "charset", "expected"),
    [
        ('<meta charset="shift_jis"><p>図書館'.encode("shift_jis"), "html", None, "図書館"),
        (
            '<meta http-equiv="Content-Type" content="text/html; charset=koi8-r">книга'.encode("koi8-r"),
            "html",
            None,
            "книга",
        ),
        ("<p>café".encode("latin-1"), "html", "ISO-8859-1", "café"),
        ("<p>café".encode("utf-16"), "html", None, "café"),
        ("<p>café".encode(), "html", None, "café"),
        (
            b"---\nlayout: post\n---\n# Loans\n\nSee [the *desk*](https://example.org).",
            "markdown",
            None,
            "Loans\nSee the desk.",
        ),
        (pdf("Renew your loans"), "pdf", None, "Renew your loans"),
        (word(["Inter", "library"], ["loans"]), "word", None, "Interlibrary\nloans"),
    ],
    ids=range(8),
)
def test_kinds_and_encodings(body, kind, charset, expected):
    assert text_of(body, kind, charset) == expected


@pytest.mark.parametrize("kind", ["pdf", "word"])
def test_a_damaged_document_is_passed_over(kind):
    assert read_document(Fetched("read", b"<html>", kind)) is None


def test_unclosed_formatting_is_read():
    page = "<p>" + "".join(f"<b id={n}>" for n in range(6000)) + "<p>x" * 15_000
    assert text_of(page.encode()) == "\n".join("x" * 15_000)


@pytest.mark.parametrize(
    "page",
    [b"<div>" * 1_000_000, b'<p><a href="' + b"x" * 1_000_000 + b'">' + b"<p>x" * 5000],
    ids=["time", "memory"],
)
def test_a_page_beyond_the_limits_costs_only_itself(page, monkeypatch):
    monkeypatch.setattr(parser, "MOST_SECONDS", 1)
    with parser.Parser() as own:
        assert own.parse(Fetched("read", page, "html")) is None
        assert own.parse(Fetched("read", pdf("Loans"), "pdf")).text == "Loans"


def test_terms():
    def first(counts):
        return {
            term: n for term, n in zip(counts.terms.to_pylist(), counts.matrix.toarray()[0], strict=True) if n
        }

    counted = words(count_tokens(["The loan, the LOANS and loans: 2026 research-help 図書館", ""]))
    assert first(stems(counted, ["en", "en"])) == {
        "loan": 3,
        "2026": 1,
        "research": 1,
        "help": 1,
        "図書": 1,
        "書館": 1,
    }
    assert first(stems(words(count_tokens(["Bücher und Büchern https://a.org/b"])), ["de"])) == {"buch": 2}
    assert first(ngrams(count_tokens(["Loan loan"]))) == {" lo": 2, "loa": 2, "oan": 2, "an ": 2}


def test_each_page_has_the_stop_words_and_stemmer_of_its_own_language():
    french = "Les livres sont dans la salle de lecture, et vous pouvez les emprunter pour une semaine"
    german = "Die Bücher sind in dem Lesesaal, und wir können sie für eine Woche ausleihen"
    counted = words(count_tokens([french, german, "The books die in the damp", "Chevaux"]))
    found = languages(counted, ["", "en", "", "fr"])
    assert found == ["fr", "de", "en", "fr"]
    counts = stems(counted, found)
    _, of_german, of_english, last = (
        set(counts.terms.filter(row > 0).to_pylist()) for row in counts.matrix.toarray()
    )
    assert (of_english, last) == ({"book", "die", "damp"}, {"cheval"})
    assert "buch" in of_german
    assert not of_german & {"die", "und"}


def test_headings():
    page = b"<nav><h2>Menu</h2></nav><h1>Loans</h1><h2>Late <b>fees</b></h2><p>x<h3>Renewals#</h3>"
    assert read_document(Fetched("read", page, "html")).headings == "Late fees\nRenewals"
