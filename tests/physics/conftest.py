import ctypes
import subprocess
from importlib.resources import files

import pytest


@pytest.fixture(scope="session")
def compile_c(need_tools, tmp_path_factory):
    """C text that may include the core, as a loaded library."""

    def compiled(text):
        need_tools("cc")
        folder = tmp_path_factory.mktemp("core")
        (folder / "probe.c").write_text("#define PEMFC_PRIVATE\n" + text)
        core = files("pemfc_embedded._csrc") / "pemfc_math.h"
        flags = ["-O2", "-ffp-contract=off", "-shared", "-fPIC", "-I", core.parent]
        subprocess.run(["cc", *flags, "probe.c", "-o", "probe.so"], cwd=folder, check=True)
        return ctypes.CDLL(str(folder / "probe.so"))

    return compiled
