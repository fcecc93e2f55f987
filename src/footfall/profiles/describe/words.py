"""Read the words in URLs, and write them as a person would."""

import re
from collections.abc import Sequence
from itertools import pairwise

_PAGE_TYPE = r"s?html?|xhtml|php|aspx?|jsp|cgi|pl|md|txt"
_FILE_TYPE = re.compile(
    rf"\.(?:{_PAGE_TYPE}|(pdf|docx?|pptx?|xlsx?|csv|zip|tar\.gz|tgz|ps|epub))$", re.IGNORECASE
)
_WORD_BREAK = re.compile(r"[-_+\s]+|(?<=[^\W\d]{2})\.|(?<=[a-z]{3})(?=[A-Z][a-z]{2})|(?<=[^\W\d_]{3})(?=\d)")
_EMPTY = re.compile(
    r"index|default|main|home|html?|pages?|posts?|cgi-bin|en|www|view|content|overview|tags?|category|popup|p|w|\W*",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[\d\W_]+|[a-z]{1,3}[-_]?\d+", re.IGNORECASE)
# Words of two letters that are no words, and short ones with no vowel, are written in capitals.
_ACRONYM = re.compile(
    r"(?!a[nst]|b[ey]|d[eo]|e[lnt]|go|i[fns]|l[ae]|m[ey]|no|o[fnr]|to|u[ps]|vs|we)[a-z]{2}"
    r"|[b-df-hj-np-tv-xz]{3,4}|faq|api|url"
)
_FILLER = re.compile(
    r"about|and|are|best|blog|can|der|die|does|for|from|get|getting|guide|has|how|into|its|les|make|new|not|note"
    r"|one|our|part|quick|that|the|this|tips|top|und|use|using|what|when|which|why|will|with|you|your"
)


def is_empty(step: str) -> bool:
    """Whether a step of a path, such as index.html, stands for the folder above it."""
    return bool(_EMPTY.fullmatch(_FILE_TYPE.sub("", step)))


def is_number(step: str) -> bool:
    return bool(_NUMBER.fullmatch(_FILE_TYPE.sub("", step)))


def key_words(url: str) -> set[str]:
    """The words of a URL that may say what its page is about, and their adjacent pairs."""
    words = re.findall(r"[^\W_]+", _FILE_TYPE.sub("", url[max(0, url.find("/")) :].partition("?")[0]).lower())
    keys = [word if _is_key(word) else "" for word in words]
    return {*filter(None, keys), *(" ".join(pair) for pair in pairwise(keys) if all(pair))}


def _is_key(word: str) -> bool:
    return len(word) > 2 and not any(pattern.fullmatch(word) for pattern in (_FILLER, _EMPTY, _NUMBER))


def phrase(step: str) -> str:
    """A step of a path as a name: `it-help-2` is "IT help", and `report2020.pdf` is "Report 2020 (PDF)"."""
    ending = _FILE_TYPE.search(step)
    stem = re.sub(r"(?<=[^\W\d_]{3})[-_]\d$", "", _FILE_TYPE.sub("", step))  # added to tell two slugs apart
    words = [word.upper() if _ACRONYM.fullmatch(word) else word for word in _WORD_BREAK.split(stem) if word]
    text = " ".join(words) + (f" ({ending[1].upper()})" if ending and ending[1] else "")
    return text[:1].upper() + text[1:]


def listed(names: Sequence[str]) -> str:
    """The names joined by commas and "and", without those that only add words to another."""
    words = {name: set(name.casefold().split()) for name in names}
    kept = [name for name, own in words.items() if not any(other < own for other in words.values())]
    return " and ".join(filter(None, [", ".join(kept[:-1]), *kept[-1:]]))
