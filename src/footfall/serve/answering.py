"""The body of the answer to a question."""

from functools import lru_cache, partial

from footfall.recommend.engine import Engine
from footfall.serve.asking import Question

NO_ANSWER = b'{"profile":null,"pages":[],"seen":[]}'
_REMEMBERED = 1024  # many visitors start on the same few pages


class Answerer:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.answer = lru_cache(_REMEMBERED)(partial(_answer, engine))


def _answer(engine: Engine, question: Question) -> bytes:
    pages, top, host, is_index, is_private, _ = question
    places, saved = engine.places(pages, host), engine.saved
    # An index page says nothing of its visitor, and what came next there is only its own links.
    answer = engine.answer(places[-1:] + places[:-1] if is_index else places, top, host)
    # An href has nothing that JSON escapes.
    seen = "" if is_private else ",".join([f'"{saved.hrefs[it]}"' for it in places if saved.hrefs[it]])
    profile = saved.profiles[answer[0] - 1][0] if answer[0] else "null"
    return f'{{"profile":{profile},"pages":{engine.pages_json(answer)},"seen":[{seen}]}}'.encode()
