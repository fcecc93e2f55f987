"""What counts as private, for every way out of the store.

Two things make text private: too few people had it, or it has the shape of a secret. The shapes are RE2
patterns, which both Arrow and DuckDB take. `names` applies them to arrays and `sql` to queries.
"""

from typing import TypeAlias

from footfall.store.manifest import Manifest

Masks: TypeAlias = tuple[tuple[str, str], ...]  # each a pattern, and what takes its place

LEAST_VISITORS = 3  # what fewer did may be private: two can be the sender and the receiver of a private link
# A stored session has these two hashes. Of any sessions, the people are as many as the values of the one
# that has fewer: an address is one person whatever its browser, and a browser whatever its address.
PERSON_KEYS = ("address_key", "browser_key")

WORD = r"[^/?&=;]"  # a character within one step of a path, or one name or value of a query
MAIL = r"[^/?&=; (]+(@|%(25)*40)[^/?&=; ]+\.[^\d/?&=; ][^/?&=; )]*"
_ADDRESS = r"\d{1,3}(\.\d{1,3}){3}"
_OCTET = r"(25[0-5]|2[0-4]\d|1?\d?\d)"
_IPV4 = rf"(25[0-5]|2[0-4]\d|1\d\d|[1-9]\d)(\.{_OCTET}){{3}}\b"  # 4.2.1.0 is likelier to be a version
_COLON, _GROUP = "(:|%(25)*3a)", r"[\da-f]{1,4}"
_IPV6 = (
    rf"(?i)([23][\da-f]{{3}}|f[c-e][\da-f]{{2}})"
    rf"(({_COLON}{_GROUP}){{7}}|({_COLON}{_GROUP})*{_COLON}({_COLON}({_GROUP})?)+)"
)

# Names of query parameters, in lower case. These never select a page.
SECRET_PARAMETER = (
    rf"{WORD}*(sessid|session_?id|token|secret|passw|auth_|nonce|csrf|xsrf|signature|(api|access)[_-]?key"
    rf"|credential|e-?mail){WORD}*|(x-amz-|x-goog-|saml|otp){WORD}*"
    r"|cfid|oscsid|zenid|pass|pwd|pw|auth|sig|jwt|login|phone|expires|relaystate|invite|reset"
)
# These are secrets on most sites, but on some a course's code or a state's name. An author is no secret.
MAYBE_SECRET_PARAMETER = (
    r"code|key|state|sid|sess|hash|user|username|uid|user_?id|policy"
    rf"|{WORD}*(session|mail|pwd|ticket|jwt|saml|auth([^o/?&=;]|o[^r/?&=;]|ori[sz])){WORD}*|{WORD}*auth"
)
# The name may be a field of a form, as in user[login], and may lie within another parameter's encoded value.
_PARAMETER = rf"({WORD}*(\[|%5B|\.))?({SECRET_PARAMETER}|{MAYBE_SECRET_PARAMETER})(\]|%5D)?"

_TOKEN_SHAPES = (
    r"[\da-fA-F]{8}(-[\da-fA-F]{4}){3}-[\da-fA-F]{12}",
    r"[\da-fA-F]{12,}",
    r"[a-zA-Z\d]*(\d+[a-zA-Z]+){2}[a-zA-Z\d]{4,}|[a-zA-Z\d]{4,}(\d+[a-zA-Z]+){2}",  # mixed with digits
    r"([a-z]+[A-Z]{2,}){2}|[a-zA-Z\d]{28,}",
    _ADDRESS,
)
_TOKEN = f"{WORD}*({'|'.join(_TOKEN_SHAPES)}){WORD}*"
_CREDENTIAL = r"[\w-]*(?i:reset|token|invit|confirm|verif|activat|unsub|magic|secret)[\w-]*"
_SEARCH = "(?i:search|find|lookup|suche|recherche|buscar)"
_CONTACTS: Masks = ((MAIL, "…"), (_IPV6, "…"))

# However many people had them: ways to reach someone, and links that let their holder act as someone.
ALWAYS: Masks = (
    *_CONTACTS,
    (rf"(^|[^\w.-]|%[\da-fA-F]{{2}}){_IPV4}", r"\1…"),
    (rf"(/{_CREDENTIAL}/)([^?]*/)?{_TOKEN}[^?]*", r"\1…"),
)
# Unless enough people had them: searches, users' names, and what may be a token.
WHEN_RARE: Masks = (
    (rf"(/({_CREDENTIAL}|(?i:share|s)|{_SEARCH})/)[^?]+", r"\1…"),
    (rf"(/{_SEARCH}(\.\w+)?\?)[^=]+$", r"\1…"),
    (r"(?i)(/(users?|u|profiles?|accounts?|members?|patients?|customers?)/|/~)[^/?]+", r"\1…"),
    (_TOKEN, "…"),
)
# In a request as it was sent. A page's name has none of these.
CREDENTIALS: Masks = (
    (r"//[^/]*@", "//"),
    (rf"(?i)((^|[?&;#]|%26|%3F){_PARAMETER}(=|%3D))[^&]+", r"\1…"),
)
IN_AGENT: Masks = (*_CONTACTS, (rf"(^|[^\w./-]|//){_IPV4}", r"\1…"))  # Chrome/134.0.0.0 is no address
LONGEST = 1000  # characters; text beyond is cut, so that a stranger cannot swell an output

INTERNAL = "(internal)"  # stands for any of these
# A host that the public cannot reach, or a bare address, which may be a visitor's own.
INTERNAL_HOST = (
    r"(?i)\.(local(domain|host)?|internal|intra(net)?|corp|lan|home(\.arpa)?|private)\.?$"
    rf"|(^|\.)(internal|intra(net)?|corp)\.[^.]+\.|{_ADDRESS}|\d+-\d+-\d+-\d+|^\["
)
# A referrer on such a host, on one with no dot, or on someone's disk.
INTERNAL_ORIGIN = r"(?i)^(file:|[a-z]:\\|\\\\|https?://([^/?#]*@)?[^./?#]*([/?#]|$))"


def is_trial(manifest: Manifest) -> bool:
    """Whether a store has just a visit or two. Then nothing is shared, so only shapes can be hidden."""
    parts = (partition.counts for partition in manifest.partitions)
    return sum(counts.people + counts.kinds.get("hidden", 0) for counts in parts) < LEAST_VISITORS
