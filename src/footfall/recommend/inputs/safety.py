"""Which pages may be offered to a stranger."""

import numpy as np

from footfall.columns import Mask, count_distinct, mask, matches, take_runs, totals
from footfall.privacy import LEAST_VISITORS
from footfall.privacy.names import masked_names
from footfall.recommend.inputs.dataset import Dataset
from footfall.recommend.inputs.responses import Responses
from footfall.recommend.ranker.core import MENTION
from footfall.recommend.ranker.model import Traffic
from footfall.urls import ACTION, HOME, MAYBE_PERSONAL, PERSONAL, SIGN_IN

_LEAST_WITH_TOKEN = 10  # a private link is passed round a team, but seldom further
_AFTER_SIGN_IN_SHARE = 0.7  # of a page's views; not all, since a login outlasts a visit
_NO_PAGE = r"=\*|/\*$"  # the results of a search, or a bucket
# Files that are mostly on a server by mistake. Scanners and the curious can make them its busiest.
_EXPOSED = (
    r"(?i)(\.(log|bak|backup|old|orig|save|sw[po]|tmp|sql|dump|dmp|db|sqlite3?|mdb|rdb|env|pem|key|ppk|p12|pfx"
    r"|jks|keystore|kdbx|ovpn|tfstate|har|pcap)|~"
    r"|/((access|error|debug)[-_]log|id_(rsa|dsa|ecdsa|ed25519)|(wp-)?config\.(php|ini|json|ya?ml)[^/?]*"
    r"|(credentials|secrets?|passwords?)\.(txt|csv|xlsx?|json|ya?ml)|web\.config|phpinfo\.php|server-status))"
    r"([-._]\d[\d._-]*)?(\.(txt|zip|tar|t?gz|bz2|xz|zst|7z|rar))*(\?|$)"  # rotated or packed
    r"|(\b|_)(back-?ups?|dumps?|logs?|db|database|www|htdocs|public_html|site)([-_./][^?]*)?"
    r"\.(zip|tar|t?gz|bz2|xz|zst|7z|rar)(\?|$)"
    r"|/\.(env|git|svn|hg|aws|ssh|ht)"
    r"|^[^/]*/((apache|nginx|access|error|server)[-_]?logs?|logs|backups|dumps)$"  # a listing of such files
)


class Safety:
    """Decides which pages are public, by their visitors and by the links that lead to them."""

    def __init__(self, dataset: Dataset, responses: Responses) -> None:
        urls, self.traffic, self.clients = dataset.urls, dataset.traffic, dataset.clients
        is_sign_in = matches(urls, SIGN_IN)
        is_suspect = _follows(is_sign_in, self.traffic) | matches(urls, MAYBE_PERSONAL)
        is_private = matches(urls, f"{PERSONAL}|{ACTION}|{_EXPOSED}") | (
            is_suspect & ~responses.serves_strangers
        )
        is_absent = matches(urls, _NO_PAGE) | responses.is_closed | dataset.is_withheld
        self.is_open: Mask = ~(is_sign_in | is_private | is_absent)  # nothing speaks against the page
        has_token = mask(masked_names(urls).is_valid())
        self.least_visitors = np.where(has_token, _LEAST_WITH_TOKEN, LEAST_VISITORS)
        self.is_public, self.is_home = dataset.is_public, matches(urls, HOME)

    def offered(self, visit: int) -> Mask:
        """The open pages that enough people saw before that visit, and those that links lead to from them."""
        traffic, stop = self.traffic, self.traffic.bounds[visit]
        visitors = count_distinct(traffic.views[:stop], self.clients[:stop], traffic.page_count)
        offered = self.is_open & self.is_public & (visitors >= self.least_visitors)
        reached = np.flatnonzero(offered | (self.is_home & self.is_open))
        linked = np.where(traffic.link_kinds == MENTION, -1, traffic.link_targets)
        while len(reached):
            targets = take_runs(traffic.link_bounds, linked, reached)[1]
            targets = targets[targets >= 0]
            reached = np.unique(targets[self.is_open[targets] & ~offered[targets]])
            offered[reached] = True
        return offered


def _follows(is_sign_in: Mask, traffic: Traffic) -> Mask:
    """The pages that are mostly seen after signing in."""
    passed = np.append(0, is_sign_in[traffic.views].cumsum())
    is_after = passed[:-1] > np.repeat(passed[traffic.bounds[:-1]], np.diff(traffic.bounds))
    size = traffic.page_count
    return totals(traffic.views, is_after, size) > _AFTER_SIGN_IN_SHARE * totals(traffic.views, size=size)
