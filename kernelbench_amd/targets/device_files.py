"""The files through which a process reaches a card. Looking at them does not need torch."""

from pathlib import Path

_AMD_COMPUTE = Path("/dev/kfd")
AMD_DEVICE_FILES = (_AMD_COMPUTE, Path("/dev/dri"))


def nvidia_device_files() -> tuple[Path, ...]:
    return (*Path("/dev").glob("nvidia*"), Path("/dev/dxg"))


def may_use_a_card(target_name: str) -> bool:
    return target_name != "cpu" and any(map(Path.exists, (_AMD_COMPUTE, *nvidia_device_files())))
