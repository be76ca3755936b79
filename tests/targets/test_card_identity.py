"""Which AMD card a device is, from KFD's topology as sysfs shows it."""

import uuid
from types import SimpleNamespace

import pytest
import torch
from harness import write_files

from kernelbench_amd.agents.prompting import PromptFacts, render
from kernelbench_amd.evaluation.performance.ceilings import published_ceilings
from kernelbench_amd.runtime.card_lock import lock_path
from kernelbench_amd.targets import kfd_topology
from kernelbench_amd.targets.base import Target
from kernelbench_amd.targets.visibility import as_card, visible_cards

GENERIC = "AMD Radeon Graphics"
HOST = "cpu_cores_count 96\nsimd_count 0\nvendor_id 0\ndevice_id 0\nlocation_id 0\ndomain 0\n"


def node(device_id, bus, partition=0, unique_id=1, domain=0):
    return (
        f"cpu_cores_count 0\nsimd_count 1024\nvendor_id 4098\ndevice_id {device_id}\n"
        f"location_id {bus << 8 | partition}\ndomain {domain}\nunique_id {unique_id}\n"
    )


def device(bus, name=GENERIC, arch="gfx950", units=256, unique_id=1, domain=0):
    """As torch describes it. With no `bus`, as a torch does that gives no PCI address."""
    place = {"pci_domain_id": domain, "pci_bus_id": bus, "pci_device_id": 0} if bus else {}
    return SimpleNamespace(
        name=name,
        gcnArchName=f"{arch}:sramecc+:xnack-",
        uuid=uuid.UUID(bytes=f"{unique_id:016x}".encode()),
        total_memory=288 << 30,
        multi_processor_count=units,
        **place,
    )


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def cards_as_numbered(nodes, devices):
        files = {f"nodes/{number}/properties": text for number, text in enumerate([HOST, *nodes])}
        monkeypatch.setenv("HSA_MODEL_TOPOLOGY", str(write_files(tmp_path / "topology", files)))
        monkeypatch.setattr(kfd_topology, "_PCI_DEVICES", tmp_path / "pci")
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(devices))
        monkeypatch.setattr(torch.cuda, "get_device_properties", devices.__getitem__)
        target = Target("rocm", "", devices[0].gcnArchName.partition(":")[0], None, 0)
        return [as_card(target, index) for index in range(len(devices))]

    return cards_as_numbered


def prompt_for(card):
    facts = PromptFacts("rocm", card.device_name, card.arch, "fusion", "fp32")
    return render(None, "rules", **facts.values_for(""))


@pytest.mark.parametrize(
    ("device_id", "described", "name", "fp32_tflops"),
    [
        (0x75A0, device(5), "AMD Instinct MI350X", 144.2),
        (0x75A3, device(5), "AMD Instinct MI355X", 157.3),
        (0x75A3, device(None), "AMD Instinct MI355X", 157.3),
        (0x75B3, device(5), "AMD Instinct MI355X VF", 157.3),
        (0x74B9, device(5, "", "gfx942", 304), "AMD Instinct MI325X VF", 163.4),
        (0x75A3, device(5, "AMD Instinct MI350X"), "AMD Instinct MI355X", 157.3),
        # The topology does not have these two.
        (0x75A3, device(9, "AMD Instinct MI350X"), "AMD Instinct MI350X", 144.2),
        (0x75A3, device(9), f"{GENERIC} (gfx950, 256 compute units)", None),
        (0x75A8, device(5), f"{GENERIC} (gfx950, PCI id 75a8, 256 compute units)", None),
        (0x75A0, device(5, units=32), "AMD Instinct MI350X (32 of 256 compute units)", None),
        (0x75A0, device(5, arch="gfx942"), f"{GENERIC} (gfx942, PCI id 75a0, 256 c", None),
        (0x74A9, device(5, "AMD Instinct MI300X", "gfx942", 304), "AMD Instinct MI300X (", None),
        (0, device(9, "AMD Instinct MI300X HF", "gfx942", 304), "AMD Instinct MI300X HF (", None),
    ],
)
def test_rows_prompts_and_ceilings_follow_the_pci_id(
    machine, device_id, described, name, fp32_tflops
):
    (card,) = machine([node(device_id, 5)], [described])
    prompt, ceilings = prompt_for(card), published_ceilings(card)
    if fp32_tflops:
        assert card.where["device"] == name and ceilings.tflops["fp32"] == fp32_tflops
        assert f"{fp32_tflops} TFLOP/s" in prompt and "Radeon" not in prompt
    else:
        assert card.where["device"].startswith(name) and ceilings is None
        assert name in prompt and "TFLOP/s" not in prompt


def test_each_number_gets_its_own_cards_id_and_a_run_keeps_to_one_kind(machine):
    nodes = [node(0x75A0, 5), node(0x75A3, 0x15), node(0x75A3, 5, domain=1), node(0x75A0, 0x65)]
    cards = machine(nodes, [device(5, domain=1), device(0x65), device(0x15)])
    assert [card.device_name[-6:] for card in cards] == ["MI355X", "MI350X", "MI355X"]
    assert [card.index for card in visible_cards(cards[0])] == [0, 2]


def test_the_pci_bus_serves_where_the_topology_cannot_be_read(machine, tmp_path):
    write_files(tmp_path / "pci/0000:75:00.0", {"vendor": "0x1002\n", "device": "0x75a3\n"})
    assert machine(["not numbers"], [device(0x75)])[0].device_name == "AMD Instinct MI355X"


@pytest.mark.parametrize("has_address", [True, False])
@pytest.mark.parametrize("share_a_uuid", [True, False])
@pytest.mark.parametrize("shift", [0, 28])
def test_partitions_of_one_card_share_its_lock(machine, has_address, share_a_uuid, shift):
    parts = [(bus, n, bus + (0 if share_a_uuid else n)) for bus in (5, 0x15) for n in range(8)]
    cards = machine(
        [node(0x75A0, bus, n << shift, unique) for bus, n, unique in parts],
        [device(has_address and bus, units=32, unique_id=unique) for bus, _, unique in parts],
    )
    locks = [lock_path(card, "lock") for card in cards]
    assert locks == [locks[0]] * 8 + [locks[8]] * 8 and locks[0] != locks[8]
    assert [card.index for card in visible_cards(cards[0])] == [0, 8]
    assert {card.device_name for card in cards} == {"AMD Instinct MI350X (32 of 256 compute units)"}
