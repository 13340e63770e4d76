"""The manual's examples run as printed: each page's sh and python blocks, in order, in one empty folder."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```(sh|python)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
NEEDS_CHECKOUT = re.compile(r"\b(pip install|apt(-get)? install|git clone|venv)\b|^\s*make\b")
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]


def script_of(page):
    """One Python program, so that the python blocks share their names and pay for their imports once."""
    steps = ["import subprocess as _subprocess"]
    for _, language, indented in BLOCK.findall(page):
        code = textwrap.dedent(indented)
        if language == "sh":
            lines = [line for line in code.splitlines() if not NEEDS_CHECKOUT.search(line)]
            code = f"_subprocess.run({['sh', '-exc', chr(10).join(lines)]!r}, check=True)"
        steps.append(code)
    return "\n".join(steps)


def run_page(page, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [sys.executable, "-c", script_of(page)]
    return subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True, timeout=600
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, need_tools):
    text = page.read_text("utf-8")
    need_tools("sh")
    if re.search(r"--target cortex", script_of(text)):
        need_tools("arm-none-eabi-gcc", "qemu-system-arm")
    result = run_page(text, tmp_path)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-4000:]


def test_a_broken_example_fails_its_page(tmp_path, need_tools):
    need_tools("sh")
    page = "```sh\nmake demo\necho 2 > two\n```\n```python\nassert open('two').read() == '2\\n'\n```\n"
    assert run_page(page, tmp_path).returncode == 0
    assert run_page(page + "```sh\nfalse\ntrue\n```\n", tmp_path).returncode != 0
