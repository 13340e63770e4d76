"""Reading users' logs and tables."""

from pemfc_embedded.logs.read import read_log, read_table
from pemfc_embedded.logs.write import write_table

__all__ = ["read_log", "read_table", "write_table"]
