import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from pemfc_embedded.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_folder():
    """Other people's measurements, which the project may not ship."""
    folder = Path(os.environ.get("PEMFC_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the reference data are absent: set PEMFC_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def need_tools():
    def need(*programs):
        missing = [program for program in programs if shutil.which(program) is None]
        if missing:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"not installed: {', '.join(missing)}")

    return need


@pytest.fixture(scope="session")
def pemfc():
    """Run the command line in this process, and check its exit status."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
