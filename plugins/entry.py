"""What every pytest run loads. Without --kernels it adds its options and imports nothing more."""

import os
from collections.abc import Generator

import pytest

from . import options, plain_flags


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    options.add_options(parser)
    # A conftest.py has asked for this plugin, so the hook below has been called without it.
    if any(name.endswith("conftest.py") for name, _ in pluginmanager.list_name_plugin()):
        for flag in options.PLAIN_FLAGS:
            plain_flags.add_if_free(parser, flag)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None, None, None]:
    namespace, given = early_config.known_args_namespace, plain_flags.given_in(args)
    is_ours = options.is_scoring(namespace) or getattr(namespace, "kb_audit", False)
    path = plain_flags.existing_path(early_config, given.get("--kernels"))
    if path and not is_ours and plain_flags.is_free(parser, "--kernels"):
        if plain_flags.is_defined_outside(early_config, path):
            given = {}
        else:
            is_ours = True
    if is_ours:
        # pytest would run a conftest.py from the submitted folder, in the judge's own process.
        namespace.noconftest = True
    yield
    for flag in given:
        plain_flags.add_if_free(parser, flag, namespace)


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
