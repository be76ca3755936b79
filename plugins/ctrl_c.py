"""Ctrl-C ends a scoring run or an audit cleanly, whenever it comes."""

import sys

import pytest

from kernelbench_amd.runtime.interrupts import accept_interrupts, hold_interrupts


class CtrlC:
    def __init__(self, config: pytest.Config) -> None:
        self._plugins = config.pluginmanager
        self._is_controller = not hasattr(config, "workerinput")

    def start(self) -> None:
        self._plugins.register(self, "kernelbench-amd-ctrl-c")
        if self._is_controller:
            accept_interrupts()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        """A terminal signals the workers too. They inherit the hold, until they collect."""
        hold_interrupts()

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        accept_interrupts()

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest says nothing until it is configured. Subclasses are its other reasons to stop.
        if self._is_controller and excinfo.type is KeyboardInterrupt:
            print("\nkernelbench-amd: interrupted.", file=sys.stderr)
