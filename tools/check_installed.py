"""Fail if the installed wheel holds anything but the package, or lacks a file of the checkout."""

import subprocess
from importlib.metadata import files
from pathlib import Path

INSTALLED_AS = {
    "pemfc_embedded": "pemfc_embedded",
    "csrc": "pemfc_embedded/_csrc",
    "export": "pemfc_embedded/_templates",
}

checkout = Path(__file__).resolve().parents[1]
wanted = {
    f"{place}/{name}"
    for folder, place in INSTALLED_AS.items()
    for name in subprocess.check_output(["git", "ls-files"], cwd=checkout / folder, text=True).splitlines()
    if not name.endswith((".pyx", ".pxd"))
}
found = {
    str(path)
    for path in files("pemfc-embedded") or ()
    if path.suffix != ".so" and path.name != "pemfc" and not path.parts[0].endswith(".dist-info")
}
if found != wanted:
    raise SystemExit(
        f"The wheel lacks {sorted(wanted - found)}, and should not hold {sorted(found - wanted)}."
    )
