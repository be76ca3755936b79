"""What every pytest run loads. Without --kernels it adds its options and imports nothing more."""

import pytest

from . import options


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_options(parser)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    namespace = early_config.known_args_namespace
    if getattr(namespace, "kernels", None) is not None:
        # pytest would run a conftest.py from the submitted folder, in the judge's own process.
        namespace.noconftest = True


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    if config.option.kernels is None:
        options.refuse_strays(config)
    elif not config.option.help:
        from .session import start

        start(config)
