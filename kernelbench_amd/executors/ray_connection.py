"""Joins the Ray cluster at RAY_ADDRESS, or starts one that keeps to this machine."""

import logging
import os
import site
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, chdir, contextmanager
from importlib.metadata import version
from pathlib import Path
from unittest import mock

from ..errors import UsageError
from ..files.cache import CACHE_VARIABLE, cache_folder, cache_root

_QUIET = {"log_to_driver": False, "logging_level": logging.ERROR}
# An older one gives a worker its card through ROCr's variable.
_FIRST_RAY_TO_SET_HIPS_VARIABLE = (2, 45)


def private_environment() -> dict[str, str]:
    """Under it, Ray listens on the loopback alone and calls nobody."""
    # Even with its statistics off, Ray asks three clouds' metadata services where it is, unless
    # this file is in the home folder.
    home = cache_folder("ray-home")
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    return {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_USAGE_STATS_ENABLED": "0",
        # Despite its name, this is Ray's switch for other addresses on Linux too.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


@contextmanager
def connected() -> Iterator[None]:
    """A connection that the program has made already is used, and left open."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield
        return
    try:
        with mock.patch.dict(os.environ, _cards_as_ray_wants_them()):
            if address := os.environ.get("RAY_ADDRESS", "").strip():
                _join(address)
            else:
                _start()
    except RuntimeError as error:
        if "ROCR_VISIBLE_DEVICES" not in str(error):
            raise
        raise UsageError(
            f"Ray {version('ray')} does not run while ROCR_VISIBLE_DEVICES is set. "
            "Upgrade it: pip install 'ray>=2.48'."
        ) from error
    try:
        yield
    finally:
        sys.modules["ray"].shutdown()


def _cards_as_ray_wants_them() -> dict[str, str]:
    """Ray refuses ROCR_VISIBLE_DEVICES, which Slurm sets, unless HIP's variable is set too.

    HIP numbers from 0 the cards that ROCr leaves it, and Ray gives each worker one such number.
    """
    listed = os.environ.get("ROCR_VISIBLE_DEVICES")
    if listed is None or "HIP_VISIBLE_DEVICES" in os.environ:
        return {}
    if tuple(map(int, version("ray").split(".")[:2])) < _FIRST_RAY_TO_SET_HIPS_VARIABLE:
        return {}
    count = len([card for card in listed.split(",") if card.strip()])
    # HIP reads CUDA's variable while its own is unset, so that choice has to stand.
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(count)))
    return {"HIP_VISIBLE_DEVICES": chosen}


def _away_from_working_folder() -> AbstractContextManager[None]:
    """Ray puts that folder, which may be the submitter's, on its workers' import path."""
    return chdir(cache_folder("ray-home"))


def _join(address: str) -> None:
    import ray

    try:
        with _away_from_working_folder():
            ray.init(address, **_QUIET)
    except (OSError, ValueError, RuntimeError) as error:
        raise UsageError(
            f"cannot join the Ray cluster at RAY_ADDRESS={address} ({error}). Start it with "
            "`ray start --head`, or unset the variable to have one started here."
        ) from error


def _start() -> None:
    private = private_environment()
    variables = {"HOME": str(Path.home()), CACHE_VARIABLE: str(cache_root().parent)}
    if not {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & os.environ.keys():
        # Ray makes a token in its own home folder, and the workers get the user's back.
        variables["RAY_AUTH_TOKEN_PATH"] = f"{private['HOME']}/.ray/auth_token"
    workers = {"env_vars": variables}
    with _away_from_working_folder(), mock.patch.dict(os.environ, private):
        import ray  # It reads the variables as it is imported.

        ray.init("local", include_dashboard=False, runtime_env=workers, **_QUIET)
