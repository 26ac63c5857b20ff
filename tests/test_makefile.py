import shutil
import subprocess
from pathlib import Path

import pytest

from tests.conftest import ROOT


@pytest.mark.parametrize("target", [".venv/installed", ".venv/installed-dev"])
@pytest.mark.parametrize("has_vllm", [False, True])
def test_versions_are_pinned_unless_vllm_brought_its_own(target, has_vllm):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, name)
    pip = Path(".venv/bin/pip")
    pip.parent.mkdir(parents=True)
    pip.write_text(f'#!/bin/sh\n[ "$1" = show ] && exit {int(not has_vllm)}\necho "$@" > asked\n')
    pip.chmod(0o755)
    subprocess.run(["make", target], check=True, capture_output=True)
    assert ("-c constraints.txt" in Path("asked").read_text()) != has_vllm
