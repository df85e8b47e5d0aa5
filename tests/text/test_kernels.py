"""Compiled kernels as they are kept on disk."""

import subprocess
import sys

import pytest

HELPER = """
from tokengraft._support.kernels import lean_kernel

@lean_kernel
def factor():
    return {}
"""
USER = """
import numpy as np
{}
from tokengraft._support.kernels import kernel

@kernel
def scaled(count):
    return np.full(count, {}())
"""
RUN = "import sys, user; print(*user.scaled(2), 'numba.np.linalg' in sys.modules)"


@pytest.mark.parametrize("use", [("from helper import factor", "factor"), ("import helper", "helper.factor")])
def test_a_kept_kernel_loads_without_the_compiler_and_follows_a_helper_in_another_file(use, tmp_path):
    def run(factor):
        (tmp_path / "helper.py").write_text(HELPER.format(factor))
        return subprocess.check_output([sys.executable, "-B", "-c", RUN], cwd=tmp_path, text=True).strip()

    (tmp_path / "user.py").write_text(USER.format(*use))
    assert [run(3), run(3), run(40)] == ["3 3 True", "3 3 False", "40 40 True"]
