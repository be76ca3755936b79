"""Reading clang's remarks on what each kernel uses."""

import re

REMARKS_FLAG = "-Rpass-analysis=kernel-resource-usage"
_FIELDS = {
    "TotalSGPRs": "sgprs",
    "SGPRs": "sgprs",
    "VGPRs": "vgprs",
    "AGPRs": "agprs",
    "ScratchSize [bytes/lane]": "scratch_bytes_per_lane",
    "Occupancy [waves/SIMD]": "waves_per_simd",
    "SGPRs Spill": "sgpr_spills",
    "VGPRs Spill": "vgpr_spills",
    "LDS Size [bytes/block]": "lds_bytes",
}
# From clang 23 on the linker makes the code, and writes only the place, the label and the value.
REMARK = re.compile(
    r"^(?:.*remark: (?:.+?:\d+:\d+: )?|.+?:\d+:0: ) *([A-Z][\w /\[\]]+): (\S+)(?: \[-Rpass.*)?$",
    re.MULTILINE,
)

KernelResources = dict[str, str | int]


def parse_resource_remarks(output: str) -> list[KernelResources]:
    functions: list[KernelResources] = []
    for label, value in REMARK.findall(output):
        if label == "Function Name":
            functions.append({"name": value})
        elif functions and label in _FIELDS and value.isdecimal():
            functions[-1][_FIELDS[label]] = int(value)
    # Only kernels, and not the device functions that they call, report their LDS.
    return [function for function in functions if "lds_bytes" in function]
