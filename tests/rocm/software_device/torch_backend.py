"""The Python of torch_backend.cpp: as much of torch.cuda as the judge and the corpus use.

Every process on the software device loads it as it imports torch, by torch's own entry point.
"""

import ctypes
import uuid
from ctypes import byref, c_void_p
from pathlib import Path
from types import SimpleNamespace

import torch
from torch.utils._device import _device_constructors

NOT_READY, NON_BLOCKING = 600, 1
WITHOUT_EFFECT = (
    "set_device",
    "empty_cache",
    "manual_seed_all",
    "reset_peak_memory_stats",
    "_sleep",
)
ALWAYS_ZERO = ("_exchange_device", "_maybe_exchange_device", "memory_allocated")
ALWAYS_ZERO += ("max_memory_allocated",)
backend = ctypes.CDLL(str(Path(__file__).with_name("libtorch_backend.so")), ctypes.RTLD_GLOBAL)
backend.stand_in_current_stream.restype = ctypes.POINTER(c_void_p)
backend.stand_in_properties.restype = ctypes.c_char_p


def hip(name, *arguments):
    """Says whether the work that it asked about has finished."""
    if (code := getattr(backend, f"hip{name}")(*arguments)) not in (0, NOT_READY):
        raise RuntimeError(f"HIP error: hip{name} gave {code}")
    return not code


def result_of(name, kind, *arguments):
    result = kind()
    hip(name, byref(result), *arguments)
    return result.value


class Stream:
    device = torch.device("cuda", 0)

    def __init__(self, device=None, priority=0, handle=None):
        if handle is None:
            handle = result_of("StreamCreateWithFlags", c_void_p, NON_BLOCKING)
        self.cuda_stream = handle

    def synchronize(self):
        hip("StreamSynchronize", c_void_p(self.cuda_stream))

    def query(self):
        return hip("StreamQuery", c_void_p(self.cuda_stream))

    def record_event(self, event=None):
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event):
        event.wait(self)

    def wait_stream(self, stream):
        self.wait_event(stream.record_event())


class Event:
    def __init__(self, enable_timing=False, blocking=False):
        self.cuda_event = result_of("EventCreate", c_void_p)

    def record(self, stream=None):
        hip("EventRecord", c_void_p(self.cuda_event), handle_of(stream))

    def wait(self, stream=None):
        hip("StreamWaitEvent", handle_of(stream), c_void_p(self.cuda_event), 0)

    def synchronize(self):
        hip("EventSynchronize", c_void_p(self.cuda_event))

    def query(self):
        return hip("EventQuery", c_void_p(self.cuda_event))

    def elapsed_time(self, end):
        events = c_void_p(self.cuda_event), c_void_p(end.cuda_event)
        return result_of("EventElapsedTime", ctypes.c_float, *events)


def raw_stream(device=None):
    return backend.stand_in_current_stream()[0] or 0


def handle_of(stream):
    return c_void_p(stream.cuda_stream if stream else raw_stream())


def set_stream(stream):
    backend.stand_in_current_stream()[0] = stream.cuda_stream


def initialise():
    hip("Init", 0)
    torch.cuda._initialized = True


def device_count():
    count = ctypes.c_int()
    backend.hipGetDeviceCount(byref(count))
    return count.value


def properties(device=None):
    name, arch, identity, *numbers = backend.stand_in_properties().decode().split("\n")
    fields = ("total_memory", "multi_processor_count", "L2_cache_size")
    fields += ("pci_domain_id", "pci_bus_id", "pci_device_id")
    return SimpleNamespace(
        name=name,
        gcnArchName=arch,
        uuid=uuid.UUID(bytes=identity.encode()),
        major=9,
        minor=5,
        warp_size=64,
        **dict(zip(fields, map(int, numbers), strict=True)),
    )


def memory_info(device=None):
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    hip("MemGetInfo", byref(free), byref(total))
    return free.value, total.value


def synchronize(device=None):
    initialise()
    hip("DeviceSynchronize")


def as_tensor(data, dtype=None, device=None, real=torch.as_tensor):
    """torch would ask its absent ROCm half which card the address is on."""
    if interface := getattr(data, "__cuda_array_interface__", None):
        where = (interface["data"][0], torch.device("cuda", 0), *interface["shape"])
        storage = torch._C._construct_storage_from_data_pointer(*where)
        return torch.empty(0, dtype=torch.uint8, device="cuda").set_(storage)
    return real(data, dtype, device)


def resize(storage, byte_count, real=torch.UntypedStorage.resize_):
    if not storage.is_cuda:
        return real(storage, byte_count)
    torch.empty(0, dtype=torch.uint8, device="cuda").set_(storage).resize_(byte_count)
    return storage


def unpinned(factory):
    """The device reads pageable memory as well."""
    return lambda *args, pin_memory=False, **kwargs: factory(*args, **kwargs)


def giving(value=None):
    """A new function each time, as Dynamo keeps a rule for each of torch's."""
    return lambda *args, **kwargs: value


def install():
    torch.version.hip = "7.2"
    torch.as_tensor, torch.UntypedStorage.resize_ = as_tensor, resize
    # `with torch.device(...)` keeps this list, which has to hold the real torch.empty.
    _device_constructors()
    torch.Tensor.pin_memory, torch.empty = torch.Tensor.clone, unpinned(torch.empty)
    vars(torch._C).update(
        _cuda_synchronize=lambda: synchronize(),
        _cuda_getDevice=lambda: 0,
        _cuda_getCurrentRawStream=raw_stream,
        _cuda_attach_out_of_memory_observer=giving(),
    )
    vars(torch.cuda).update(
        {name: giving() for name in WITHOUT_EFFECT} | {name: giving(0) for name in ALWAYS_ZERO},
        Stream=Stream,
        Event=Event,
        ExternalStream=lambda handle: Stream(handle=handle),
        current_stream=lambda device=None: Stream(handle=raw_stream()),
        default_stream=lambda device=None: Stream(handle=0),
        set_stream=set_stream,
        _lazy_init=initialise,
        is_available=lambda: device_count() > 0,
        device_count=device_count,
        get_device_properties=properties,
        get_device_name=lambda device=None: properties().name,
        mem_get_info=memory_info,
        synchronize=synchronize,
        memory_snapshot=giving([]),
        get_rng_state=lambda *_: torch.get_rng_state(),
        default_generators=(torch.default_generator,),
        is_current_stream_capturing=lambda: False,
    )
