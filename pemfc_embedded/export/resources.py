"""Where the C core and the templates are installed."""

from importlib.resources import files
from pathlib import Path

CSRC = Path(str(files("pemfc_embedded._csrc")))
TEMPLATES = Path(str(files("pemfc_embedded._templates")))
