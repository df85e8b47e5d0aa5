"""What applies to the doctests in src/ as well as to tests/: absent extras, and CI's two passes."""

import sys
from pathlib import Path

import pytest
from support import needs


def pytest_addoption(parser):
    parser.addoption(
        "--passed",
        type=Path,
        metavar="FILE",
        help="leave out the tests that this file lists, and add to it those that pass",
    )


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """Skip a module that imports a package which is not installed, as the modules that need torch do."""
    report = yield
    if report.failed and not needs.everything():
        error = report.call.excinfo.value.__cause__
        if isinstance(error, ModuleNotFoundError) and "." not in error.name:
            # pytest leaves it half imported, and a module that imports it would then fail in another way.
            for name, module in list(sys.modules.items()):
                if name.startswith("tokengraft.") and module.__file__ == str(collector.path):
                    del sys.modules[name]
            report.outcome = "skipped"
            report.longrepr = (str(collector.path), 1, f"needs the Python package {error.name}")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and needs.everything():
        report.outcome = "failed"
        report.longrepr = f"No test may skip when TOKENGRAFT_TEST_ALL is set: {report.longrepr}"
    record = item.config.getoption("passed")
    if record and report.when == "call" and report.passed:
        with record.open("a", encoding="utf-8") as file:
            file.write(item.nodeid + "\n")
    return report


def pytest_collection_modifyitems(config, items):
    record = config.getoption("passed")
    if record and record.exists():
        passed = set(record.read_text(encoding="utf-8").splitlines())
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid in passed])
        items[:] = [item for item in items if item.nodeid not in passed]
