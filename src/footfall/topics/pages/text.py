"""The main text of a document, as lines, and its links."""

import io
import re
import unicodedata
import zipfile
from dataclasses import dataclass, field
from xml.etree import ElementTree

import webencodings
from selectolax.lexbor import LexborHTMLParser, LexborNode

from footfall.topics.pages.fetched import BINARY_KINDS, MAX_PAGE_BYTES, NOINDEX, Fetched

MAX_CHARACTERS = 100_000  # enough to tell what any document is about
_PDF_PAGES = 50  # likewise
_LONGEST_TITLE, _LONGEST_FIRST_LINE = 200, 80  # characters; more is text, not a title
_LONGEST_NOTICE = 1500  # characters; a longer text about cookies is the page's own
_NEVER_TEXT = "script style noscript template svg iframe select button dialog nav rt"
_INLINE = frozenset(
    """a abbr b bdi cite code del dfn em font i ins kbd mark q s samp small span strong sub sup time tt
    u var wbr""".split()  # noqa: SIM905
)
_FORMATTING = re.compile(rb"(?i)<(/?)(?:b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])")
_MOST_UNCLOSED = 500  # tags; so few make little work, however they are copied
_METADATA = ":not(svg) > title, base[href], meta[name=robots i]"
_LINK = "a[href]:not([rel~=nofollow i])"
_MOST_LINKS, _MOST_HEADINGS = 5000, 20  # bound the work on one page
LONGEST_ADDRESS = 2000  # a longer one is data, not a page
_LONGEST_BASE = 250  # characters; it is copied into each of the page's links
_MOST_INLINE = 20_000  # unwrapping costs the square of their nesting
# Grouped by attribute, so that a node without one is passed over at once.
_BOILERPLATE = """aside, footer, header, [hidden],
    [role]:is([role=navigation], [role=banner], [role=contentinfo], [role=dialog], [role=search]),
    [class]:is([class*=cookie i], [class*=consent i], [class*=breadcrumb],
        .nav, .navbar, .menu, .sidebar, .footer, .navheader, .navfooter),
    [id]:is([id*=cookie i], [id*=consent i], #nav, #menu, #sidebar, #footer)"""
_BREAK = "\u2029"
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"


@dataclass(frozen=True)
class Document:
    title: str
    text: str
    language: str = ""
    links: dict[str, bool] = field(default_factory=dict)  # each as written, and whether it is in the text
    base: str = ""
    noindex: bool = False
    headings: str = ""  # those below the title, one on each line


def read_document(fetched: Fetched) -> Document | None:
    """Extract a document's main text and links. None if it is damaged, or not what it claims to be.

    This sets no limits, and PDFium must not run in two threads: call it through `parser.Parser`.
    """
    if fetched.kind in BINARY_KINDS:
        try:
            return _pdf(fetched.body) if fetched.kind == "pdf" else _word(fetched.body)
        except Exception:  # a stranger's file can fail inside these libraries in any way
            return None
    encoding = webencodings.lookup(fetched.charset or "")
    body = _FORMATTING.sub(rb"<\1span", fetched.body) if _is_unclosed(fetched) else fetched.body
    if fetched.kind == "html" and not encoding:
        return _html(LexborHTMLParser(body, encoding=True))
    text = webencodings.decode(body, encoding or "utf-8")[0]
    if fetched.kind == "html":
        return _html(LexborHTMLParser(text))
    return _markdown(text[:MAX_CHARACTERS]) if fetched.kind == "markdown" else _plain(text[:MAX_CHARACTERS])


def _is_unclosed(fetched: Fetched) -> bool:
    """Whether a page leaves so many tags open that its formatting is best turned into spans.

    An HTML parser copies each open formatting element into every later paragraph, but not a span.
    """
    return (
        fetched.kind == "html" and fetched.body.count(b"<") - 2 * fetched.body.count(b"</") > _MOST_UNCLOSED
    )


def _tidy(text: str) -> str:
    """One line for each block, with ligatures spelled out and soft hyphens gone."""
    blocks = [block for block in text[: 3 * MAX_CHARACTERS].split(_BREAK) if not block.isspace()]
    blocks = [
        block if block.isascii() else unicodedata.normalize("NFKC", block).replace("\xad", "")
        for block in blocks
    ]
    lines = [
        block.strip() if "  " not in block and block.isprintable() else " ".join(block.split())
        for block in blocks
    ]
    return "\n".join(filter(None, lines))[:MAX_CHARACTERS]


def _html(page: LexborHTMLParser) -> Document:
    title = base = ""
    language = (
        ((page.root and page.root.attributes.get("lang")) or "")[:_LONGEST_TITLE].lower().partition("-")[0]
    )
    noindex = False
    for node in reversed(page.css(_METADATA)):
        if node.tag == "title":
            title = _tidy(node.text())
        elif node.tag == "base":
            base = href if len(href := node.attributes["href"] or "") <= _LONGEST_BASE else ""
        else:
            noindex |= bool(NOINDEX.search(node.attributes.get("content") or ""))
    anchors = {
        anchor.mem_id: href
        for anchor in page.css(_LINK)[:_MOST_LINKS]
        if len(href := anchor.attrs["href"] or "") <= LONGEST_ADDRESS
    }
    links = dict.fromkeys(anchors.values(), False)
    page.strip_tags(_NEVER_TEXT.split())
    if (main := page.css_first("main, [role=main]") or page.body) is None:
        return Document(title[:_LONGEST_TITLE], "", language, links, base, noindex)
    for node in reversed(main.css(_BOILERPLATE)):
        if node.mem_id != main.mem_id and _is_boilerplate(node):
            node.decompose()
    title = (_heading(first) if (first := main.css_first("h1")) else "") or title[:_LONGEST_TITLE]
    headings = "\n".join(map(_heading, main.css("h2, h3")[:_MOST_HEADINGS]))
    inline = {node.mem_id: node for node in main.traverse() if node.tag in _INLINE}
    links |= dict.fromkeys([anchors[mem_id] for mem_id in inline.keys() & anchors.keys()], True)
    inline.pop(main.mem_id, None)
    for node in reversed(list(inline.values())[:_MOST_INLINE]):
        node.unwrap()
    main.merge_text_nodes()
    return Document(title, _tidy(main.text(separator=_BREAK)), language, links, base, noindex, headings)


def _heading(node: LexborNode) -> str:
    return _tidy(node.text()).rstrip("¶# ")[:_LONGEST_TITLE]


def _is_boilerplate(node: LexborNode) -> bool:
    """Whether a node that looks like boilerplate is so. Some layouts wrap the article itself in one."""
    if node.css_first("h1, article"):
        return False
    names = f"{node.attributes.get('class')} {node.attributes.get('id')}".lower()
    return not ("cookie" in names or "consent" in names) or len(node.text()) < _LONGEST_NOTICE


def _plain(text: str, title: str = "") -> Document:
    text = re.sub(r"(?<=[^\W\d])[-\xad\ufffe\x02]\r?\n(?=[a-zà-ÿ])|[\ufffe\x02]", "", text)
    text = _tidy(re.sub(r"\n\s*\n", _BREAK, text.replace("\0", "")))
    return Document(title or text.partition("\n")[0][:_LONGEST_FIRST_LINE], text)


def _markdown(text: str) -> Document:
    from markdown_it import MarkdownIt

    without_front_matter = re.sub(r"\A---\r?\n.*?\n---\r?\n", "", text, flags=re.DOTALL)
    return _html(LexborHTMLParser(MarkdownIt().enable("table").render(without_front_matter)))


def _pdf(body: bytes) -> Document:
    import pypdfium2

    with pypdfium2.PdfDocument(body) as document:
        pages = [
            document[number].get_textpage().get_text_bounded()
            for number in range(min(len(document), _PDF_PAGES))
        ]
        return _plain("\n\n".join(pages), _tidy(document.get_metadata_value("Title"))[:_LONGEST_TITLE])


def _word(body: bytes) -> Document:
    with zipfile.ZipFile(io.BytesIO(body)) as archive, archive.open("word/document.xml") as file:
        root = ElementTree.fromstring(file.read(MAX_PAGE_BYTES))
    gaps = {_WORD + "p": "\n\n", _WORD + "tab": " ", _WORD + "br": " "}
    return _plain(
        "".join(
            element.text or "" if element.tag == _WORD + "t" else gaps.get(element.tag, "")
            for element in root.iter()
        )
    )
