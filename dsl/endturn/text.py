"""Showing untrusted text to people."""


def one_line(text: str, limit: int) -> str:
    """`text` on one line of at most `limit` characters, with no terminal control codes."""
    line = " ".join(text[: limit * 4].split())
    if len(line) > limit or len(text) > limit * 4:
        line = line[: limit - 1] + "…"
    return line if line.isprintable() else "".join(c if c.isprintable() else "\ufffd" for c in line)
