"""Tables for the user, as CSV."""

import pandas as pd

from pemfc_embedded.files import PathLike, atomic_path


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    with atomic_path(path) as draft:
        frame.to_csv(draft, index=False)
