"""Which card a HIP device is, from the topology that the amdgpu driver shows in sysfs."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_TOPOLOGY = "/sys/devices/virtual/kfd/kfd/topology"
_PCI_DEVICES = Path("/sys/bus/pci/devices")
_AMD = 0x1002


@dataclass(frozen=True)
class PciDevice:
    address: str | None
    """Its domain, bus and device. The driver numbers a card's partitions as its functions."""
    device_id: int | None


def pci_device_of(properties: Any) -> PciDevice:
    """`properties` are torch's. The topology also lists hidden cards, so its order says nothing."""
    nodes = _gpu_nodes()
    if hasattr(properties, "pci_bus_id"):
        place = (properties.pci_domain_id, properties.pci_bus_id, properties.pci_device_id)
        address: str | None = _address(*place)
    else:
        # An older torch has only the UUID, whose bytes are the digits of the node's unique id.
        uuid = str(properties.uuid).replace("-", "")
        found = {_address_of(n) for n in nodes if _digits(n.get("unique_id", 0)) == uuid}
        address = found.pop() if len(found) == 1 else None
    ids = {node.get("device_id") for node in nodes if _address_of(node) == address}
    return PciDevice(address, ids.pop() if len(ids) == 1 else _id_on_the_bus(address))


def _gpu_nodes() -> list[dict[str, int]]:
    # ROCr reads a software device's topology from this folder.
    topology, nodes = Path(os.environ.get("HSA_MODEL_TOPOLOGY") or _TOPOLOGY), []
    for path in topology.glob("nodes/*/properties"):
        # The driver refuses to show a card that is outside this process's cgroup.
        with suppress(OSError, ValueError):
            lines = map(str.split, path.read_text().splitlines())
            nodes.append({name: int(value) for name, value in filter(None, lines)})
    return [node for node in nodes if node.get("vendor_id") == _AMD and node.get("simd_count")]


def _id_on_the_bus(address: str | None) -> int | None:
    with suppress(OSError, ValueError):
        vendor, device = (
            int((_PCI_DEVICES / f"{address}.0" / name).read_text(), 16)
            for name in ("vendor", "device")
        )
        return device if vendor == _AMD else None
    return None


def _address_of(node: dict[str, int]) -> str:
    # A partition's number is in the lowest three bits or, with some drivers, the highest four.
    location = node.get("location_id", 0)
    return _address(node.get("domain", 0), location >> 8 & 0xFF, location >> 3 & 0x1F)


def _address(domain: int, bus: int, device: int) -> str:
    return f"{domain:04x}:{bus:02x}:{device:02x}"


def _digits(unique_id: int) -> str:
    return f"{unique_id:016x}".encode().hex()
