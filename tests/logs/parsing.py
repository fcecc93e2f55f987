"""Parse text without a store, which is much quicker."""

import numpy as np

from footfall.logs.formats.catalogue import formats_for
from footfall.logs.formats.tables import headed_parts
from footfall.logs.parsing.parser import Parsed, Parser
from footfall.logs.parsing.scanner import lines_of
from footfall.settings import Settings


def parse(text, log_format=None):
    """The requests in the text, none of whose lines may be rejected."""
    parser, requests = Parser(formats_for(log_format), Settings(log_format=log_format)), []
    for part, declared, is_header in headed_parts(memoryview(text.encode() + b"\n"), None, True):
        if len(part) and not is_header:
            lines = lines_of(part)
            unread = parser.parse(lines, np.arange(len(lines)), declared, parsed := Parsed())
            assert not parser.reasons(lines.take(unread), declared).drop_null()
            requests += parsed.table().to_pylist()
    return requests
