"""The options that several subcommands share."""

import argparse
from pathlib import Path
from typing import Any

from ..settings import Settings, settings_in, settings_with


def add_settings_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--kb-target", "--target", metavar="auto|rocm|cuda|cpu", help="default: auto"
    )
    parser.add_argument("--kb-config", "--config", metavar="FILE", type=user_path, help="settings")


def add_option_argument(parser: argparse.ArgumentParser, text: str, *more_names: str) -> None:
    names = (*more_names, "--option", "-o")
    parser.add_argument(*names, action="append", default=[], metavar="KEY=VALUE", help=text)


def settings_from(options: argparse.Namespace) -> Settings:
    names = ("target", "size", "policy", "precision")
    flags = {name: getattr(options, f"kb_{name}", None) for name in names}
    return settings_with(settings_file_of(options), flags)


def settings_file_of(options: argparse.Namespace) -> dict[str, Any]:
    """What it gives. It is kept with the options, as it may be a pipe."""
    if "in_file" not in options:
        options.in_file = settings_in(options.kb_config)
    return dict(options.in_file)


def levels_from(options: argparse.Namespace) -> Path | None:
    levels: Path | None = options.levels or settings_file_of(options).get("levels")
    return levels


def user_path(text: str) -> Path:
    return Path(text).expanduser()
