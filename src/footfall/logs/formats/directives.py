"""Read an Apache LogFormat or an nginx log_format as variables, with the text between them."""

import re
from dataclasses import dataclass

from footfall.errors import FootfallError
from footfall.logs.formats.names import CATALOGUE, detail_meaning, meaning
from footfall.logs.parsing.scanner import SKIPPED, VARIABLE
from footfall.logs.parsing.times import spelled_out

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r"}
_DIRECTIVE = re.compile(r"%([!<>,\d]*)(?:\{([^}]*)\})?([!<>,\d]*)(\^\w\w|[a-zA-Z%])")
# Apache's directives as nginx's variables. Those that give no field are here for their shapes.
_APACHE = {
    "a": "remote_addr", "h": "remote_host", "A": "server_addr", "u": "remote_user",
    "r": "request", "m": "request_method", "U": "uri", "q": "is_args_and_args", "H": "server_protocol",
    "b": "body_bytes_sent", "B": "body_bytes_sent", "O": "bytes_sent", "f": "request_filename",
    "v": "server_name", "V": "http_host", "p": "server_port", "X": "connection_state",
    "D": "duration_us", "T": "duration_s", "k": "connection_requests",
}  # fmt: skip
_CGI_VARIABLES = ("remote_addr", "request_uri", "request_method", "http_host")  # of %{NAME}e and %{NAME}x
_TIME_TOKENS = {"sec": "%s", "msec_frac": "%f", "usec_frac": "%f"}  # as strftime's codes
# The parts of a time that each of strftime's codes gives.
_TIME_PARTS = {"s": "YmdHMSz", "y": "Y", "b": "m", "B": "m", "j": "md", "I": "H", "Z": "z"}


@dataclass
class Variable:
    """A value in a line, and the literal text that follows it."""

    name: str  # nginx's
    written: str  # as in the user's format
    delimiter: str = ""
    time_pattern: str | None = None  # strftime's, for a part of Apache's time
    is_kept: bool = True  # unless the catalogue would give its name a meaning that it does not have here

    @property
    def field(self) -> str | None:
        return (meaning(self.name) or detail_meaning(self.name)) if self.is_kept else None


def read_directive(pasted: str) -> tuple[str, list[Variable]]:
    """The literal text that starts a line, and its variables. Each field's name is kept once."""
    text = _format_string(pasted.strip()).rstrip("\r\n")
    if re.search(r"%\^(?!t[io]|FB)|%d:%t", text):
        raise FootfallError(
            "--log-format has GoAccess's own codes. Leave the option out, as most formats are "
            "detected, or give the format from the server's configuration."
        )
    if "\n" in text:
        raise FootfallError("--log-format has a line end in it, and a request must be on one line.")
    is_apache = not VARIABLE.search(text) or any(found[4] == "t" for found in _DIRECTIVE.finditer(text))
    start, *variables = _from_apache(text) if is_apache else _from_nginx(text)
    seen: set[str] = set()
    has_whole_url = any(variable.name in ("request", "request_uri") for variable in variables)
    for variable in variables:
        is_header = variable.name.startswith("http_") and meaning(variable.name)
        variable.is_kept &= not (
            (variable.name in seen and not variable.time_pattern)
            or variable.name == "hostname"  # the machine's
            or (is_header and variable.field not in CATALOGUE["prefixes"]["header"]["fields"])
            or (has_whole_url and variable.field == "query")  # which a rewrite may have changed
        )
        seen |= {variable.name} if variable.is_kept else set()
    return start.delimiter, variables


def _format_string(pasted: str) -> str:
    """The format string, without the directive, comments, quotes and backslashes that may surround it."""
    pasted = re.sub(r"\\\r?\n\s*", "", re.sub(r"\A(#.*\n\s*)+(?=\w+\s)", "", pasted))
    tokens = re.findall(rf"(?s:{_QUOTED})|#.*|;|[^\s;]+", pasted)
    tokens = [token for token in tokens if not token.startswith("#")]
    tokens = tokens[: tokens.index(";")] if ";" in tokens else tokens
    first = tokens[0].lower() if tokens else ""
    if first == "log_format":
        strings = [token for token in tokens[2:] if not token.startswith("escape=")]
    elif first in ("customlog", "globallog"):
        strings = tokens[2:3]
    elif first == "logformat":
        # OpenLiteSpeed does not escape the quotes within.
        strings = re.findall(r"""(?s)\A\w+\s+(".*"|'.*'|\S+)""", pasted)
    elif re.fullmatch(r'"(?:[^"\\]|\\.)*"(?:\s+[\w-]+|\s*;)?', pasted):
        strings = tokens[:1]
    elif all(re.fullmatch("(?s)'.*'", token) for token in tokens):
        strings = tokens
    else:
        return _unescaped(pasted)
    return "".join(_unescaped(string[1:-1] if string[0] in "'\"" else string) for string in strings)


def _unescaped(text: str) -> str:
    return re.sub(r"""\\(["'\\tnr])""", lambda match: _ESCAPES.get(match[1], match[1]), text)


def _from_nginx(text: str) -> list[Variable]:
    """The variables, after one that holds only the text before them."""
    start, *rest = re.split(r"(\$\{\w+\}|\$\w+)", text)
    return [Variable(SKIPPED, "", start)] + [
        Variable(written.strip("${}").lower(), written, delimiter)
        for written, delimiter in zip(rest[0::2], rest[1::2], strict=True)
    ]


def _from_apache(text: str) -> list[Variable]:
    """As `_from_nginx`, for a LogFormat."""
    variables, ends, position = [Variable(SKIPPED, "")], [], 0
    for directive in _DIRECTIVE.finditer(text):
        variables[-1].delimiter += text[position : directive.start()]
        modifiers, argument, letter, position = (
            directive[1] + directive[3],
            *directive.group(2, 4),
            directive.end(),
        )
        if letter == "%":
            variables[-1].delimiter += "%"
            continue
        if letter == "t":
            variable = _time_variable(re.sub("^(begin|end)(:|$)", "", argument or ""), directive[0])
            variables[-1].delimiter += "[" if variable.name == "time_local" else ""
            ends += [variable] if (argument or "").startswith("end") else []
        else:
            variable = Variable(_apache_name(modifiers, argument, letter), directive[0])
        # Where a condition on the status leaves it out of ordinary requests, its dash says nothing.
        if statuses := re.findall(r"\d+", modifiers):
            variable.is_kept = ("200" in statuses) != ("!" in modifiers)
        variables.append(variable)
    variables[-1].delimiter += text[position:]
    _choose_time(variables, ends)
    return variables


def _apache_name(modifiers: str, argument: str | None, letter: str) -> str:
    name = re.sub(r"\W", "_", (argument or "").lower())
    if letter == "s":
        return "status" if ">" in modifiers else "original_status"
    if not name or letter == "p":
        return _APACHE.get(letter, SKIPPED)
    if letter in "ah":
        return "peer_addr"
    if letter in "enx":  # a variable or a note
        return name if name in _CGI_VARIABLES or not meaning(name) else SKIPPED
    prefixes = {"i": "http_", "o": "sent_http_", "T": "duration_"}
    return prefixes[letter] + name if letter in prefixes else SKIPPED


def _time_variable(argument: str, written: str) -> Variable:
    if not argument:
        return Variable("time_local", written, "]")
    if argument in ("msec", "usec"):
        return Variable("msec", written)
    if "%" not in (pattern := _TIME_TOKENS.get(argument, argument)):
        raise FootfallError(
            f"in --log-format, {written} is no time that Apache writes. Use strftime's codes."
        )
    return Variable("timestamp", written, time_pattern=pattern)


def _choose_time(variables: list[Variable], ends: list[Variable]) -> None:
    """Keep the directives that give each part of the time once, and of the request's start if they can."""

    def parts_of(variable: Variable) -> set[str]:
        codes = re.findall("%(.)", spelled_out(variable.time_pattern or "%s%f"))
        return set("".join(_TIME_PARTS.get(code, code) for code in codes)) & set("YmdHMSfz")

    times = [variable for variable in variables if variable.field == "time"]
    starts = [variable for variable in times if all(variable is not end for end in ends)]
    for candidates in starts, ends:
        found: set[str] = set()
        for variable in times:
            variable.is_kept = False
        # `%t` comes first, since it also gives the UTC offset.
        for variable in sorted(
            candidates, key=lambda time: (time.name != "time_local", -len(parts_of(time)))
        ):
            variable.is_kept = found.isdisjoint(parts_of(variable))
            found |= parts_of(variable) if variable.is_kept else set()
        if found >= set("YmdHM") or not times:
            return
    written = " ".join(variable.written for variable in times)
    raise FootfallError(f"in --log-format, {written} gives no whole date and time of day.")
