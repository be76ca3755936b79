"""The IR that tells the runtime about a module's kernels and variables as its library loads."""

import re
from dataclasses import dataclass

from .ir import SYMBOL, Function, Module, leading_type, string_constant

DYNAMIC_LDS = "@kb_dynamic_lds"
# For a function in which a lane may wait. See runtime/fiber_switch.S.
RETURNS_BY_JUMP = " fn_ret_thunk_extern"
_GLOBAL = re.compile(rf"({SYMBOL.pattern}) = (.*?)\b(?:global|constant) (.*)")
_LAUNCH_BOUND = re.compile(r'"amdgpu-flat-work-group-size"="\d+,(\d+)"')
_DEFAULT_LAUNCH_BOUND = 1024
# A call of printf writes only the hash of its format.
_FORMAT = re.compile(r'!\d+ = !\{!"0:0:([0-9a-f]{1,16}),([^"]*)"\}')


@dataclass(frozen=True)
class Variable:
    name: str
    qualifiers: str
    definition: str
    """Its type, then its initial value and the rest of the line."""

    @property
    def is_lds(self) -> bool:
        return "addrspace(3)" in self.qualifiers

    @property
    def can_change(self) -> bool:
        """From the host, or from a kernel and for later ones. LLVM's own lists are no variables."""
        is_in_memory = "externally_initialized" in self.qualifiers or "(1)" in self.qualifiers
        return is_in_memory and not self.name.startswith("@llvm.")

    @property
    def is_external(self) -> bool:
        return "external " in self.qualifiers

    @property
    def span(self) -> str:
        kind = leading_type(self.definition)
        size = f"ptrtoint (ptr getelementptr ({kind}, ptr null, i32 1) to i64)"
        return f"ptr {self.name}, i64 {size}"


def parse_variable(line: str) -> Variable | None:
    match = _GLOBAL.match(line)
    return Variable(match[1], match[2], match[3]) if match else None


def registration(module: Module, module_id: str, waiting: set[str], polling: set[str]) -> list[str]:
    """`waiting` names the kernels whose lanes must be fibers; the rest run as plain loops.

    `polling` names the functions that may wait for another workgroup.
    """
    variables = [variable for line in module.top_level if (variable := parse_variable(line))]
    mentions = {f.name: set(SYMBOL.findall("\n".join(f.lines))) for f in module.functions}
    lines = [string_constant("@kb.module", module_id)]
    calls = []
    for index, kernel in enumerate(f for f in module.functions if f.is_kernel):
        name, entry = f"@kb.kernel.{index}", f"@kb.entry.{index}"
        lines += [
            string_constant(name, kernel.name.strip('@"')),
            *_entry_point(entry, kernel, kernel.name in waiting),
        ]
        used = _reachable(kernel.name, mentions)
        calls.append(
            f"@kb_register_kernel(ptr @kb.module, ptr {name}, ptr {entry}, "
            f"i32 {int(kernel.name in waiting)}, i32 {_launch_bound(module, kernel)}, "
            f"i32 {int(bool(used & polling))})"
        )
        calls += [
            f"@kb_register_lds({variable.span})"
            for variable in variables
            if variable.is_lds and not variable.is_external and variable.name in used
        ]
    for index, variable in enumerate(variables):
        if variable.can_change and not variable.is_external:
            name = f"@kb.variable.{index}"
            lines.append(string_constant(name, variable.name.strip('@"')))
            calls.append(f"@kb_register_variable(ptr @kb.module, ptr {name}, {variable.span})")
    for index, found in enumerate(filter(None, map(_FORMAT.fullmatch, module.top_level))):
        # The text keeps LLVM's escapes, each of which is three characters for one byte.
        name, length = f"@kb.format.{index}", len(re.sub(r"\\(?:\\|\w\w)", "_", found[2])) + 1
        lines.append(f'{name} = private constant [{length} x i8] c"{found[2]}\\00"')
        calls.append(f"@kb_register_format(i64 u0x{found[1]}, ptr {name})")
    return [
        *lines,
        "define internal void @kb.register() {",
        *(f"  call void {call}" for call in calls),
        "  ret void",
        "}",
        "@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] "
        "[{ i32, ptr, ptr } { i32 65535, ptr @kb.register, ptr null }]",
    ]


def _entry_point(name: str, kernel: Function, may_wait: bool) -> list[str]:
    """A function that calls `kernel` with the array of pointers that hipLaunchKernel is given."""
    lines, arguments = (
        [f"define internal void {name}(ptr %arguments){RETURNS_BY_JUMP * may_wait} {{"],
        [],
    )
    for index, parameter in enumerate(kernel.parameters):
        lines.append(f"  %slot{index} = getelementptr ptr, ptr %arguments, i64 {index}")
        lines.append(f"  %address{index} = load ptr, ptr %slot{index}, align 1")
        if " byref(" in parameter:
            arguments.append(f"ptr %address{index}")
        else:
            kind = leading_type(parameter)
            extension = "".join(re.findall(r" (?:zeroext|signext)\b", parameter))
            lines.append(f"  %value{index} = load {kind}, ptr %address{index}, align 1")
            arguments.append(f"{kind}{extension} %value{index}")
    return [*lines, f"  call void {kernel.name}({', '.join(arguments)})", "  ret void", "}"]


def _launch_bound(module: Module, kernel: Function) -> int:
    for group in re.findall(r" (#\d+)", kernel.header):
        for line in module.top_level:
            if line.startswith(f"attributes {group} ") and (bound := _LAUNCH_BOUND.search(line)):
                return int(bound[1])
    return _DEFAULT_LAUNCH_BOUND


def _reachable(root: str, mentions: dict[str, set[str]]) -> set[str]:
    found, pending = {root}, [root]
    while pending:
        new = mentions.get(pending.pop(), set()) - found
        found |= new
        pending += new
    return found
