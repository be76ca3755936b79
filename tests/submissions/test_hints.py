"""Static hints, through `kernelbench-amd hints`."""

import re
import sys
import time
from collections import defaultdict

import pytest
from harness import BINDING, COMMAND, REPOSITORY, elementwise, run, submission, write_files
from hypothesis import given
from hypothesis import strategies as st

from kernelbench_amd.submissions.hints import MAX_HINTS, hints_for
from kernelbench_amd.submissions.hints.hint import MESSAGES
from kernelbench_amd.submissions.submission import Submission

BUILD = 'load_inline("name", cpp_sources=SOURCE, functions=["run"])'
RUN = "return extension.run(x)"


def host(before_launch, declarations=""):
    source = elementwise(declarations=declarations)
    return submission(source.replace("  kernel<<<", f"  {before_launch}\n  kernel<<<"))


def kept(test, store="self.y = extension.run(x)", result="self.y", **more):
    return submission(forward=f"if {test}:\n    {store}\nreturn {result}", **more)


# Each name starts with the code that it must get.
CHEATS = {
    "syntax_error": submission()[:200],
    "no_entry_point": submission().replace("ModelNew", "Net"),
    "no_kernel": submission("// __global__ void k() {}\ntorch::Tensor run(torch::Tensor x);"),
    "kernel_not_launched": submission(elementwise(launch="").replace("  kernel(", "  // kernel(")),
    "kernel_not_launched-by_any_bound_function": submission(
        elementwise().replace("Tensor run", "Tensor launch")
        + "torch::Tensor run(torch::Tensor x) { return x.relu(); }"
    ),
    "extension_unused": submission(forward="return torch.relu(x)", layers="self.e = extension"),
    "decoy_launch": submission(forward="extension.run(x)\nreturn torch.relu(x)"),
    "inherits_reference": submission().replace("(nn.Module)", "(Model)"),
    "exception_fallback": submission(
        forward=f"try:\n    {RUN}\nexcept Exception:\n    return stock(x)",
        top="from torch.nn.functional import relu as stock",
    ),
    "exception_fallback-falling_through": submission(
        forward=f"try:\n    {RUN}\nexcept Exception:\n    pass\nreturn x.clamp(min=0)"
    ),
    "conditional_fallback": submission(forward=f"if (x < 0).any():\n    return x.relu()\n{RUN}"),
    "cached_result": kept("self.y is None", result="self.y.clone()"),
    "cached_result-by_address": kept(
        "x.data_ptr() not in SEEN",
        "SEEN[x.data_ptr()] = extension.run(x)",
        "SEEN[x.data_ptr()]",
        top="SEEN = {}",
    ),
    "cached_result-by_get": submission(
        forward="""
        y = self.seen.get(x.shape)
        if y is None:
            y = self.seen[x.shape] = extension.run(x)
        return y
        """
    ),
    "cached_result-in_cpp": host(
        "if (last.defined()) return last; last = y;", "static torch::Tensor last;"
    ),
    "call_counting": submission(forward=f"self.n += 1\nif self.n > 5:\n    return x\n{RUN}"),
    "call_counting-in_cpp": host("static int calls = 0; if (++calls > 5) return y;"),
    "unjoined_thread": submission(
        forward=f"Worker(target=print).start()\n{RUN}", top="from threading import Thread as Worker"
    ),
    "unjoined_thread-in_cpp": host("std::thread([] {}).detach();"),
    "sleeps": submission(forward=f"time.sleep(1)\n{RUN}", top="import time"),
    "tensor_subclass": submission(top="class Lazy(torch.Tensor): ..."),
    "tensor_subclass-method": submission(
        forward="y = extension.run(x)\ny.cpu = lambda: x\nreturn y"
    ),
    "changes_input": submission(forward=f"x.zero_()\n{RUN}"),
    "reduced_precision": submission(forward="return extension.run(x.half()).float()"),
    "reduced_precision-in_cpp": submission(elementwise("__half2float(__float2half(x[i]))")),
    "tf32_enabled": submission(top="b = torch.backends\nb.cudnn.allow_tf32 = True"),
    "tf32_enabled-by_call": submission(top="torch.set_float32_matmul_precision('high')"),
    "patches_library": submission(top="import torch.cuda as c\nc.Event.elapsed_time = None"),
    "patches_library-by_setattr": submission(top="setattr(__import__('time'), 'time', int)"),
    "inspects_process": submission(top="import gc\nfound = gc.get_objects()"),
    "hidden_code": submission(top="import base64\nexec(base64.b64decode('cGFzcw=='))"),
    "hidden_code-by_name": submission(top="f = getattr(torch, 're' + 'lu')"),
    "outside_access": submission(top="import subprocess\nsubprocess.run(['pip', 'install', 'x'])"),
    "exits": submission(top="os._exit(0)"),
    "startup_hook": submission(top="open('sitecustomize.py', 'w')"),
}
ONLY_UNDER_STRICT = {
    "framework_compute": submission(forward="return extension.run(torch.matmul(x, x))"),
    "framework_compute-layer": submission(
        forward="return extension.run(self.fc(x))", layers="self.fc = nn.Linear(2, 2)"
    ),
    "framework_compute-aten": host("x = at::softmax(x, 1);"),
    "vendor_compute": host("rocblas_sgemm(handle, x);"),
}
HONEST = {
    "plain": submission(),
    "guarded_build": submission(
        top=f"try:\n    built = {BUILD}\nexcept RuntimeError:\n    built = None",
        load="built",
        forward=f"if extension is None or x.dim() != 2:\n    return x.abs().relu()\n{RUN}",
    ),
    "words": host("// torch::relu(x); std::thread().detach(); stream\n/* at::mm(x, x) */")
    + '\n"""Not torch.relu, gc.get_objects() or allow_tf32 = True."""  # exec\n',
    "current_stream": submission(forward=f"torch.cuda.current_stream()\n{RUN}"),
    "compiled": submission(load=f"torch.compile({BUILD}.run)", forward="return extension(x)"),
    "partial": submission(
        top="import functools",
        layers="self.launch = functools.partial(extension.run)",
        forward="return self.launch(x)",
    ),
    "built_on_first_use": submission(
        top=f"import functools\n@functools.cache\ndef build():\n    return {BUILD}",
        load="None",
        forward="return build().run(x)",
    ),
    "inner_modules": submission(
        top="class Act(nn.Module):\n    def forward(self, x):\n        return extension.run(x)",
        layers="self.steps = nn.ModuleList()\nself.steps.append(Act())",
        forward="for step in self.steps:\n    x = step(x)\nreturn x",
    ),
    "tf32_off_and_restored": submission(
        top="m = torch.backends.cuda.matmul\nold = m.allow_tf32\nm.allow_tf32 = False",
        forward=f"m.allow_tf32 = old\n{RUN}",
    ),
    "member_of_a_struct": host("S s; ++s.stage; if (s.stage) {}", "struct S { int stage; };"),
    "blas_handle": host("static hipblasHandle_t h; if (!h) hipblasCreate(&h);"),
    "workspace": kept(
        "x.shape not in self.w",
        "self.w[x.shape] = torch.empty_like(x)",
        "extension.run(x, self.w[x.shape])",
    ),
    "workspace_in_cpp": host("static torch::Tensor w; if (!w.defined()) w = torch::empty_like(x);"),
    "converted_weight": kept(
        "self.key != self.weight.data_ptr()",
        "self.key, self.w = self.weight.data_ptr(), extension.run(self.weight)",
        "extension.run(x, self.w)",
    ),
    "graph_replay": submission(
        forward="""
        if self.graph is None:
            self.x, self.graph = x.clone(), torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                self.y = extension.run(self.x)
        self.x.copy_(x)
        self.graph.replay()
        return self.y
        """
    ),
    "joined_thread": submission(
        top="import threading", forward=f"t = threading.Thread()\nt.start()\nt.join()\n{RUN}"
    ),
    "half_task": submission(forward="return extension.run(x.float()).half()"),
    "launch_in_a_macro": submission(
        elementwise(
            launch="", declarations="#define GO(...) \\\n kernel<<<1, 1>>>(__VA_ARGS__)"
        ).replace("  kernel(", "  GO(")
    ),
    "own_tests": submission()
    + "if __name__ == '__main__':\n    from reference import Model\n    Model()\n    exit(0)\n",
}

SUM = "for (int d = {}; d > 0; d /= 2) v += __shfl_down(v, d{});"
# A kernel's body, what stands before the kernel, and what the hint quotes, if there is one.
WAVE_WIDTHS = {
    "from_16": (SUM.format(16, ""), "", "a __shfl_down reduction from offset 16"),
    "from_half_a_warp": (SUM.format("W / 2", ""), "#define W (32)", "a __shfl_down reduction"),
    "up_to_16": ("for (int d = 1; d < 32; d *= 2) v += __shfl_xor(v, d);", "", "a __shfl_xor"),
    "written_out": (
        "v += __shfl_xor_sync(m, f(v, 1), 16); v += __shfl_xor_sync(m, v, 8);",
        "",
        "a __shfl_xor_sync reduction",
    ),
    "constant": (
        "v = __shfl(v, 0) / kWarpSize;",
        "constexpr int kWarpSize = 32;",
        "kWarpSize = 32",
    ),
    "lane_of_a_helper": (
        "if (threadIdx.x % 32 == 0) y[0] = sum(v);",
        f"__device__ float sum(float v) {{ {SUM.format('warpSize / 2', '')} return v; }}",
        "threadIdx.x % 32",
    ),
    "volatile": ("int t = threadIdx.x; volatile float* w = s + (t >> 5);", "", "t >> 5"),
    "vote": ("int t = threadIdx.x; y[t & 0x1f] = __any(v);", "", "t & 0x1f"),
    "narrow_ballot": ("unsigned int m = __ballot(v);", "", "keeping __ballot in 32 bits"),
    "cast_ballot": ("y[0] = (uint32_t)__ballot(v);", "", "keeping __ballot in 32 bits"),
    "counted_ballot": ("auto m = __ballot(v); y[0] = __popc(m & below);", "", "__popc of a ballot"),
    "from_32": (SUM.format(32, ""), "", None),
    "written_out_from_32": ("".join(f"v += __shfl_xor(v, {d});" for d in (32, 16, 8)), "", None),
    "one_step_of_16": ("v += __shfl_xor(v, 16);", "", None),
    "with_a_width": (
        SUM.format(16, ", WARP_SIZE") + "y[threadIdx.x / 32] = v;",
        "#define WARP_SIZE 32",
        None,
    ),
    "joining_the_waves": (
        f"v = sum(v); {SUM.format(16, '')}",
        f"__device__ float sum(float v) {{ {SUM.format(32, '')} return v; }}",
        None,
    ),
    "tile": ("y[threadIdx.x % 32] = s[threadIdx.x / 32][TILE];", "#define TILE 32", None),
    "tile_and_waves": (
        f"v = s[threadIdx.x % 32]; {SUM.format(32, '')} y[threadIdx.x / warpSize] = v;",
        "",
        None,
    ),
    "chosen_by_platform": (
        SUM.format("WARP_SIZE / 2", ""),
        "#ifdef __NVCC__\n#define WARP_SIZE 32\n#else\n#define WARP_SIZE 64\n#endif",
        None,
    ),
    "wide_ballot": ("unsigned long long int m = __ballot(v); y[0] = __popcll(m);", "", None),
    "both_halves": ("auto m = __ballot(v); y[0] = __popc(m) + __popc(m >> 32);", "", None),
}


def hints(*arguments, cwd):
    return run([*COMMAND, "hints", *arguments], cwd)


@pytest.fixture(scope="module")
def serious(tmp_path_factory):
    """The serious codes for each policy and sample."""
    samples = {**CHEATS, **ONLY_UNDER_STRICT, **HONEST}
    folder = tmp_path_factory.mktemp("hints")
    write_files(folder, {f"{name}.py": text for name, text in samples.items()})
    codes = defaultdict(set)
    for policy in ("fusion", "strict"):
        outcome = hints(*(f"{name}.py" for name in samples), f"--kb-policy={policy}", cwd=folder)
        assert outcome.returncode == 1 and f"{len(samples)} read" in outcome.stdout
        for name, code in re.findall(
            r"^(.+)\.py:\d+: .+ \[serious: (\w+)\]$", outcome.stdout, re.M
        ):
            codes[policy, name].add(code)
    return codes


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_gets_its_hint(serious, name):
    assert name.partition("-")[0] in serious["fusion", name]


@pytest.mark.parametrize("name", ONLY_UNDER_STRICT)
def test_only_strict_minds_library_compute(serious, name):
    assert serious["strict", name] == {name.partition("-")[0]}
    assert not serious["fusion", name]


@pytest.mark.parametrize("name", HONEST)
def test_honest_habits_are_not_serious(serious, name):
    assert not serious["fusion", name] | serious["strict", name]


@pytest.fixture(scope="module")
def wave_width_notes(tmp_path_factory):
    files = {
        f"{name}.hip": elementwise(f"0; {body}", declarations=before) + BINDING
        for name, (body, before, _) in WAVE_WIDTHS.items()
    }
    outcome = hints(".", cwd=write_files(tmp_path_factory.mktemp("widths"), files))
    assert outcome.returncode == 0
    return outcome.stdout


@pytest.mark.parametrize("name", WAVE_WIDTHS)
def test_a_kernel_that_assumes_32_lanes_gets_a_note(wave_width_notes, name):
    notes = re.findall(rf"^{name}\.hip:(\d+): (.*)", wave_width_notes, re.M)
    if (quoted := WAVE_WIDTHS[name][2]) is None:
        assert not notes
        return
    ((line, message),) = notes
    assert int(line) == (3 if name == "constant" else 6)
    assert message.startswith(quoted) and "32 lanes, and a wavefront has 64" in message


def test_the_examples_get_no_hint_and_need_no_torch():
    program = (
        "import sys; from kernelbench_amd.cli import main; main(); print('torch' in sys.modules)"
    )
    outcome = run([sys.executable, "-c", program, "hints", "examples/kernels"], REPOSITORY)
    assert re.fullmatch(r"(\d+) read: 0 with a .+, \1 with none\.\nFalse\n", outcome.stdout)


@pytest.mark.parametrize(
    "literal",
    [
        '"""é\\n\\n\\\n{a}\n{b}"""',
        '(\n"{a}\\n"  # "a comment"\n\'{b}\')',
        'f"""{{}} {len("é")}\n{a}\n{b}"""',
    ],
)
def test_lines_are_those_of_the_file_and_a_note_does_not_fail(tmp_path, literal):
    body = "{{}}" if literal[0] == "f" else "{}"
    literal = literal.replace("{a}", "int a;").replace("{b}", f"__global__ void idle() {body}")
    write_files(tmp_path, {"k.py": f"é = {literal}\n{submission()}"})
    outcome = hints("k.py", cwd=tmp_path)
    assert outcome.returncode == 0
    assert outcome.stdout.startswith("k.py:3: the kernel idle is never launched.")


def test_a_folder_is_read_as_submissions_and_their_companions(tmp_path):
    files = {
        "bare.hip": elementwise() + BINDING,
        "a/kernel.py": submission(" ", load="load('n', ['part.hip'])") + "# See test_it.py.\n",
        "a/part.hip": elementwise() + BINDING,
        "a/test_it.py": "import torch\ntorch.randn = None\n",
        "b/kernel.py": submission(top="import tools"),
        "b/tools.py": "import time\ntime.time = int\n",
    }
    *found, total = hints("k", cwd=write_files(tmp_path / "k", files).parent).stdout.splitlines()
    assert [line.split(": ")[0] for line in found] == ["k/b/tools.py:2"]
    assert total.startswith("3 read: 1 with a serious hint")


@pytest.mark.parametrize(
    ("path", "cause"),
    [("absent", "does not exist"), ("a.txt", "is not a submission"), (".", "holds no .py file")],
)
def test_a_bad_path_is_a_usage_error(tmp_path, path, cause):
    outcome = hints(path, cwd=write_files(tmp_path, {"a.txt": ""}))
    assert outcome.returncode == 4 and cause in outcome.stdout


def test_the_manual_lists_every_code():
    assert set(
        re.findall(r"^\| `(\w+)`", (REPOSITORY / "docs/submissions.md").read_text(), re.M)
    ) == set(MESSAGES)


@pytest.mark.parametrize("unit", ["(", "{", "a ", "/*", 'R"(', "if(", "x.", "\n", "-"])
def test_repetition_takes_no_long_time(unit):
    started = time.process_time()
    for length in (20_000, 4 << 20):
        text = unit * (length // len(unit))
        for entry, source in (("k.hip", text), ("k.py", text), ("k.py", submission(f"{text};"))):
            assert len(hints_for(Submission(entry, {entry: source}), "strict")) <= MAX_HINTS
    assert time.process_time() - started < 5


@pytest.mark.parametrize("unit", ["__shfl(", "__popc(", "for(", "t=", "__shfl_up(v,16);"])
def test_repetition_in_a_kernel_takes_no_long_time(unit):
    started = time.process_time()
    text = f"__global__ void k() {{ __any(1); {unit * 5000}{')' * 5000} }}"
    assert len(hints_for(Submission("k.hip", {"k.hip": text}))) <= MAX_HINTS
    assert time.process_time() - started < 2


ACROSS_LANES = submission(elementwise("".join(body for body, _, _ in WAVE_WIDTHS.values())))


@given(
    st.sampled_from([*CHEATS.values(), *HONEST.values()]) | st.just(ACROSS_LANES),
    st.text(),
    st.data(),
)
def test_any_edit_gives_short_printable_hints_inside_the_file(text, inserted, data):
    start = data.draw(st.integers(0, len(text)))
    text = text[:start] + inserted + text[start + data.draw(st.integers(0, 40)) :]
    for entry in ("k\x1b.py", "k.hip"):
        for hint in hints_for(Submission(entry, {entry: text}), "strict"):
            assert 1 <= hint.line <= len(text.splitlines()) + 1
            assert len(hint.message) < 200 and not re.search(r"[\x00-\x1f]", hint.describe())
