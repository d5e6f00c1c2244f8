"""Finding text that pydantic-ai may break up, so that an open model does not read it as a special token."""

import re

TOKEN_LIKE = re.compile(r"<(?:[|｜\[]|\w{1,32}\||\w{0,32}[_:]\w{0,32}>)|\[(?:[|/A-Z]|e~)|\]~")
"""Matches all such text, and more."""
