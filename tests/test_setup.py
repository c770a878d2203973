"""What `make` and pip would install on machines other than this one."""

import os
import platform
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def required(extra, **machine):
    wanted = map(Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"][extra])
    return [each for each in wanted if not each.marker or each.marker.evaluate(machine)]


@pytest.mark.parametrize(("python", "has_autogluon"), [("3.13", True), ("3.14", False)])
def test_the_tests_need_autogluon_only_where_it_installs(python, has_autogluon):
    names = {each.name for each in required("dev", python_version=python)}
    assert ("autogluon.tabular" in names) == has_autogluon


@pytest.mark.skipif(platform.system() != "Linux" or not shutil.which("make"), reason="needs both")
@pytest.mark.parametrize("answer", ["GPU 0: NVIDIA L4", "NVIDIA-SMI has failed"])
def test_make_takes_the_cpu_build_of_torch_only_without_a_gpu(answer, tmp_path):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {answer}")
    (tmp_path / "nvidia-smi").chmod(0o755)
    commands = subprocess.check_output(
        ["make", "--dry-run", "demo", f"VENV={tmp_path / 'venv'}"],
        cwd=ROOT,
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        text=True,
    )
    assert ("+cpu" in commands) == ("failed" in answer)


@pytest.mark.parametrize("extra", ["autogluon", "bench", "dev"])
def test_macos_gets_a_torch_that_can_run_beside_lightgbm(extra):
    def admitted(system):
        limits = [each for each in required(extra, sys_platform=system) if each.name == "torch"]
        return [n for n in ("2.10", "2.13") if all(n in each.specifier for each in limits)]

    assert (admitted("darwin"), admitted("linux")) == (["2.10"], ["2.10", "2.13"])


def test_the_floor_of_every_extra_is_tested():
    oldest = re.search(r"oldest\.py (core[\w ]*)", (ROOT / "Makefile").read_text("utf-8"))[1]
    pins = subprocess.check_output(
        [sys.executable, ".ci/oldest.py", *oldest.split()], cwd=ROOT, text=True
    )
    tested = [*map(Requirement, pins.splitlines()), *required("dev", python_version="3.11")]

    def bounds(requirements, operator):
        pairs = ((each.name, bound) for each in requirements for bound in each.specifier)
        return {(name, Version(x.version)) for name, x in pairs if x.operator == operator}

    for extra in PROJECT["optional-dependencies"]:
        if extra != "dev":
            assert bounds(required(extra), ">=") <= bounds(tested, "==")
