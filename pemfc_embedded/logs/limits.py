"""The largest inputs that are read. Past these a file is refused at once."""

from pemfc_embedded.errors import PemfcError

MAX_FILE_BYTES = 8 * 2**30
MAX_IN_MEMORY_BYTES = 2 * 2**30
"""For the formats whose library loads a whole sheet or variable."""
MAX_SHEET_CELLS = 60_000_000
MAX_LINE_BYTES = 2**20
MAX_COLUMNS = 20_000
MAX_ROWS = 50_000_000


def check_limit(count: float, limit: int, what: str) -> None:
    if count > limit:
        raise PemfcError(f"It has more than {limit:,} {what}, which is the limit. Export a smaller part.")
