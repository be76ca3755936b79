"""One host and one MI350X, in the form in which the amdgpu driver shows them in sysfs."""

FIRST_SIMD = 0x80001000
MEMORY_BYTES = 16 << 30


def link(source, destination):
    return {
        "type": 2,
        "node_from": source,
        "node_to": destination,
        "weight": 20,
        "flags": 1,
        "min_bandwidth": 312,
        "max_bandwidth": 64000,
    }


def cache(level, size_kib):
    return {
        "processor_id_low": FIRST_SIMD,
        "level": level,
        "size": size_kib,
        "cache_line_size": 128,
        "type": 9,
        "sibling_map": "1,0",
    }


# ROCr reads at most as many of these as the node's properties announce.
FILES = {
    "generation_id": 1,
    "system_properties": {"platform_oem": 0, "platform_id": 0, "platform_rev": 0},
    "nodes/0/gpu_id": 0,
    "nodes/0/name": "",
    "nodes/0/properties": {
        "cpu_cores_count": 2,
        "simd_count": 0,
        "mem_banks_count": 1,
        "caches_count": 0,
        "io_links_count": 1,
        "max_engine_clk_ccompute": 3000,
    },
    "nodes/0/mem_banks/0/properties": {"heap_type": 0, "size_in_bytes": MEMORY_BYTES, "width": 72},
    "nodes/0/io_links/0/properties": link(0, 1),
    "nodes/1/gpu_id": 2,
    # What libdrm calls a card that its table lacks.
    "nodes/1/name": "AMD Radeon Graphics",
    "nodes/1/properties": {
        "vendor_id": 0x1002,
        "device_id": 0x75A0,
        "gfx_target_version": 90500,
        "unique_id": 1,
        "domain": 0,
        "location_id": 0x500,
        "drm_render_minor": 128,
        "cpu_cores_count": 0,
        "mem_banks_count": 1,
        "caches_count": 2,
        "io_links_count": 1,
        "simd_count": 1024,
        "simd_id_base": FIRST_SIMD,
        "simd_per_cu": 4,
        "num_xcc": 8,
        "array_count": 32,
        "simd_arrays_per_engine": 1,
        "cu_per_simd_array": 9,
        "wave_front_size": 64,
        "max_waves_per_simd": 8,
        "max_slots_scratch_cu": 32,
        "lds_size_in_kb": 160,
        "num_gws": 64,
        "num_cp_queues": 24,
        "capability": 0x0400A280,
        "num_sdma_engines": 2,
        "num_sdma_queues_per_engine": 8,
        "sdma_fw_version": 24,
        "fw_version": 177,
        "max_engine_clk_fcompute": 2200,
        "max_engine_clk_ccompute": 3000,
    },
    # The host can address a heap of type 1, as it can a card with a large BAR.
    "nodes/1/mem_banks/0/properties": {
        "heap_type": 1,
        "size_in_bytes": MEMORY_BYTES,
        "width": 8192,
        "mem_clk_max": 2000,
    },
    "nodes/1/io_links/0/properties": link(1, 0),
    "nodes/1/caches/0/properties": cache(1, 32),
    "nodes/1/caches/1/properties": cache(2, 4096),
}


def write_topology(folder):
    for name, content in FILES.items():
        lines = (
            [f"{key} {value}" for key, value in content.items()]
            if isinstance(content, dict)
            else [content]
        )
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(f"{line}\n" for line in lines))
