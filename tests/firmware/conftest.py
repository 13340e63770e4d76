import pytest

from pemfc_embedded.export.targets import TARGETS


@pytest.fixture(params=[name for name, target in TARGETS.items() if target.emulator])
def board(request, need_tools):
    need_tools(*TARGETS[request.param].missing_tools())
    return request.param
