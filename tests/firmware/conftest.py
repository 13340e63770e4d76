import functools
import subprocess

import pytest

import pemfc_embedded as pe
from pemfc_embedded.export.targets import TARGETS

MODELS = {
    "physics": lambda request: (request.getfixturevalue("fitted")("physics"), {}),
    "paper": lambda request: (request.getfixturevalue("fitted")("paper"), {}),
}
"""A model and its export options, for every family. The key is also the export's name."""


@pytest.fixture(params=[name for name, target in TARGETS.items() if target.emulator])
def board(request, need_tools):
    need_tools(*TARGETS[request.param].missing_tools())
    return request.param


@pytest.fixture(scope="session")
def export_of(request, need_tools, tmp_path_factory):
    """`export_of(name)` is the folder of that entry of MODELS. Do not change it."""
    need_tools("gcc")

    @functools.cache
    def export(name):
        model, options = MODELS[name](request)
        return pe.export_c(model, tmp_path_factory.mktemp("exports") / name, name=name, **options).path

    return export


@pytest.fixture(params=MODELS)
def exported(request, export_of):
    return export_of(request.param)


@pytest.fixture
def all_exports(export_of):
    return [export_of(name) for name in MODELS]


@pytest.fixture
def shell(tmp_path, need_tools):
    """Run a program in the test's folder, check its exit status, and return all that it printed."""

    def run(*command, status=0):
        if not str(command[0]).startswith("./"):
            need_tools(str(command[0]))
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run
