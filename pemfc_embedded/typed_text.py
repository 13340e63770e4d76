"""Text as people save and type it."""

import difflib
from collections.abc import Iterable

from charset_normalizer import from_bytes

# With more code pages to choose from, the one ° or ² in a file of digits is taken for another letter.
NARROW_ENCODINGS = ["utf_8", "cp1252", "latin_1"]
WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be"]


def encoding_of(content: bytes) -> str:
    """A table cannot be ranked as prose is, so the first narrow encoding that fits wins."""
    allowed = NARROW_ENCODINGS + WIDE_ENCODINGS * (b"\0" in content[:4096])
    matches = from_bytes(content, cp_isolation=allowed, threshold=100, preemptive_behaviour=False)
    fitting = [name for match in matches for name in match.could_be_from_charset]
    if fitting and fitting[0] in WIDE_ENCODINGS:
        return fitting[0]
    return next((name for name in NARROW_ENCODINGS if name in fitting), "utf_8")


def decode(content: bytes, encoding: str | None = None) -> str:
    """Without a byte-order mark, and with every kind of line end as a line feed."""
    text = content.decode(encoding or encoding_of(content), "replace").lstrip("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    by_key = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word.lower(), by_key, n=1)
    return f" Did you mean {by_key[matches[0]]}?" if matches else ""
