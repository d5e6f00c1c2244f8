"""Showing untrusted text to people, and keeping secrets out of it."""

import re
from collections.abc import Iterable
from urllib.parse import quote

MASK = "***"

_SURROGATE = re.compile("[\ud800-\udfff]")
# No part reads on into the next URL, which keeps the search linear.
_URL_PASSWORD = re.compile(
    r"""
    (?P<before> :// [^\s:/?#"\[]* : )
    (?! \d{1,5} (?: [/?#] | ["'] [,;)\]}] ) )  # that is a port
    (?: (?!://) [^\s@] )*
    (?: @ (?: (?!://) [^\s@"'<>] )* )*         # a password may have an @ of its own
    (?= @ )
    """,
    re.VERBOSE,
)
_KEYWORD_PASSWORD = re.compile(
    r"""
    (?P<before> (?: password | passwd | (?<=;) pwd ) [ ]* = (?!=) [ ]* )
    (?: ' (?: [^'\\\n] | \\. )* '
      | " (?: [^"\\\n] | \\. )* "
      | \S+? (?= [&;]\w+= | "[,}\]] | ["']? (?: \s | $ ) )  # up to the next key, or the string's end
    )
    """,
    re.VERBOSE | re.IGNORECASE,
)


def one_line(text: str, limit: int) -> str:
    """`text` on one line of at most `limit` characters, with no terminal control codes."""
    line = " ".join(text[: limit * 4].split())
    if len(line) > limit or len(text) > limit * 4:
        line = line[: limit - 1] + "…"
    return line if line.isprintable() else "".join(c if c.isprintable() else "\ufffd" for c in line)


def kind_of(value: object) -> str:
    """The class of a wrong value, for a message: "an int", "a pydantic_ai.Agent"."""
    if value is None:
        return "None"
    package = type(value).__module__.partition(".")[0]
    name = f"{package}.{type(value).__name__}".removeprefix("builtins.")
    return f"an {name}" if name[0] in "aeio" else f"a {name}"


def without_surrogates(text: str) -> str:
    """`text` with U+FFFD for each lone surrogate, which has no encoding. If it has none, `text` itself."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return _SURROGATE.sub("\ufffd", text)


def mask_secrets(text: str, secrets: Iterable[str | None] = ()) -> str:
    """`text` with `***` for each of `secrets`, and for the password of each URL and connection string.

    Mask before shortening a text: half a secret is not recognised.
    """
    spellings = {
        spelling
        for secret in filter(None, secrets)
        for spelling in (secret, quote(secret, safe="", errors="replace"), repr(secret)[1:-1])
    }
    for spelling in sorted(spellings, key=len, reverse=True):  # one may contain another
        text = text.replace(spelling, MASK)
    for pattern in (_URL_PASSWORD, _KEYWORD_PASSWORD):
        text = pattern.sub(rf"\g<before>{MASK}", text)
    return text
