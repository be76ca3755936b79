"""The native code that every target links into a submission: the binder and the hooks."""

import re
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ...files.cache import cache_folder, digest, digest_files, ensure_entry
from .commands import run_for_setup, side_by_side
from .torch_build import TorchBuild

NATIVE = Path(__file__).with_name("native")
LAUNCH_HOOKS_LIBRARY = "libkb_launch_hooks.so"
BINDER_LIBRARY = "libkb_binder.so"
# These two are the cpu target's.
EMULATOR_LIBRARY = "libkb_emulator.so"
TENSOR_ALLOCATOR_LIBRARY = "libkb_tensor_allocator.so"


def snapshot(sources: Path) -> Path:
    """A copy of `sources` in the cache, which outlives the install that it came from."""

    def fill(staging: Path) -> None:
        shutil.copytree(sources, staging, dirs_exist_ok=True)

    return ensure_entry(cache_folder("sources") / f"{sources.name}-{digest_files(sources)}", fill)


def build_support_libraries(
    folder: Path, host_compiler: Sequence[str], torch: TorchBuild, runtime_flags: Sequence[str]
) -> None:
    """`runtime_flags` link the library that holds the real launch functions."""
    sources = [NATIVE / "listener.cpp", *sorted(NATIVE.glob("*_hooks.cpp"))]
    hooks = [
        *(*host_compiler, "-shared", "-fPIC", "-w", "-std=c++17", "-O1", *map(str, sources)),
        *("-Wl,--no-as-needed", *runtime_flags, f"-Wl,-soname,{LAUNCH_HOOKS_LIBRARY}"),
        *("-o", str(folder / LAUNCH_HOOKS_LIBRARY)),
    ]
    binder = (NATIVE / "binder.cpp", folder / BINDER_LIBRARY, host_compiler, torch)
    jobs: list[Callable[[], object]] = [
        partial(run_for_setup, hooks),
        partial(build_against_torch, *binder),
    ]
    side_by_side(jobs)


def build_against_torch(
    source: Path, library: Path, host_compiler: Sequence[str], torch: TorchBuild
) -> None:
    """torch's headers make this slow, so it is cached apart from the runtime beside it."""
    command = [*host_compiler, "-shared", "-fPIC", "-w", "-O2", *torch.compile_flags]
    command.append(f"-Wl,-soname,{library.name}")
    key = digest(command, torch.identity(), digest_files(source.parent))

    def fill(staging: Path) -> None:
        run_for_setup([*command, source, *torch.link_flags(), "-o", staging / library.name])

    entry = ensure_entry(cache_folder("support") / f"{source.stem}-{key}", fill)
    shutil.copy(entry / library.name, library)


def support_link_flags(folder: Path) -> list[str]:
    hooked = re.findall(rb"\0__wrap_(\w+)", (folder / LAUNCH_HOOKS_LIBRARY).read_bytes())
    return [
        *(f"-L{folder}", f"-Wl,-rpath,{folder}", "-lkb_binder", "-lkb_launch_hooks"),
        *(f"-Wl,--wrap={name.decode()}" for name in sorted(set(hooked))),
    ]
