import json

import pytest

from pemfc_embedded.export.targets import TARGETS


@pytest.fixture(scope="module")
def exported(pemfc, need_tools, model_path, tmp_path_factory):
    need_tools("cc")
    folder = tmp_path_factory.mktemp("observer") / "c"
    pemfc("export", model_path("physics"), "--format", "c", "--observer", "-o", folder)
    return folder


@pytest.mark.parametrize("target", ["host", "cortex-m4"])
def test_the_firmware_gives_the_bits_of_the_bindings(pemfc, need_tools, exported, target):
    need_tools(*TARGETS[target].missing_tools())
    assert "observe" in pemfc("verify", exported, "--target", target, "--json").output


def test_the_worst_step_fits_the_budget(pemfc, need_tools, model_path):
    need_tools(*TARGETS["cortex-m4"].missing_tools())
    result = json.loads(
        pemfc("bench", model_path("physics"), "--observer", "--target", "cortex-m4", "--json").stdout
    )
    print(result)
    assert 0
