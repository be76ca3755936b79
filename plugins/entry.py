"""What every pytest run loads. Without --kernels it adds its options and imports nothing more."""

import os

import pytest

from . import options


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_options(parser)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    namespace = early_config.known_args_namespace
    if options.is_scoring(namespace) or getattr(namespace, "kb_audit", False):
        # pytest would run a conftest.py from the submitted folder, in the judge's own process.
        namespace.noconftest = True


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    options.refuse_strays(config)
    if config.option.help or not (config.option.kb_audit or options.is_scoring(config.option)):
        return
    from .ctrl_c import CtrlC

    CtrlC(config).start()
    # torch's idle threads would spin, on the cores that the builds and the submission need.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if config.option.kb_audit:
        from .audit.audit_session import start
    else:
        from .scoring.session import start
    start(config)
