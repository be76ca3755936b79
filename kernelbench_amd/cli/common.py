"""The options that several subcommands share."""

import argparse
from pathlib import Path

from ..settings import Settings, load_settings


def add_settings_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--kb-target", "--target", metavar="auto|rocm|cuda|cpu", help="default: auto"
    )
    parser.add_argument("--kb-config", "--config", metavar="FILE", type=user_path, help="settings")


def add_option_argument(parser: argparse.ArgumentParser, text: str, *more_names: str) -> None:
    names = (*more_names, "--option", "-o")
    parser.add_argument(*names, action="append", default=[], metavar="KEY=VALUE", help=text)


def settings_from(options: argparse.Namespace) -> Settings:
    flags = {"target": options.kb_target, "size": getattr(options, "kb_size", None)}
    return load_settings(options.kb_config, flags)


def user_path(text: str) -> Path:
    return Path(text).expanduser()
