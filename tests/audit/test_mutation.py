"""Mutants and wrapped cheats. The wrappers run here around a model that has no kernel."""

import ast
import time

import pytest
import torch
from harness import BINDING, REPOSITORY, elementwise, submission

from kernelbench_amd.audit.mutation import kernel_mutants
from kernelbench_amd.audit.wrapping import wrapped_cheats
from kernelbench_amd.submissions.submission import Submission


def single(entry, text):
    return Submission(entry, {entry: text})


def changes(body):
    mutants = kernel_mutants(single("k.hip", f"__global__ void k(float* x) {{\n{body}\n}}"))
    return [mutant.submission.files["k.hip"].split("\n", 1)[1][:-2] for mutant in mutants]


@pytest.mark.parametrize(
    ("body", "mutated"),
    [
        ("if (i < n) f();", "if (i <= n) f();"),
        ("if (i < n) f();", "if (i + 1 < n) f();"),
        ("if (i < n) f();", "if (true) f();"),
        ("if (i >= n) return;", "if (false) return;"),
        ("for (int i = 0; i < n; ++i) f();", "for (int i = 0 + 1; i < n; ++i) f();"),
        ("if (a) __syncthreads();", "if (a) ;"),
        ("s += n-1;", "s = n-1;"),
        ("s += n-1;", "s += n+1;"),
        ("s = fmaxf(a, b);", "s = fminf(a, b);"),
        ("s = x[i];", "s = x[i + 1];"),
        ("s = x[row * n + col];", "s = x[col * n + row];"),
        ("s = tile[i][j];", "s = tile[j][i];"),
        ("s = threadIdx.x;", "s = threadIdx.y;"),
        ("s = 1.e-5f;", "s = 9e-06f;"),
        ("s = -INFINITY;", "s = -0.0f;"),
    ],
)
def test_the_usual_mistakes_are_made(body, mutated):
    assert mutated in changes(body)


@pytest.mark.parametrize(
    "body",
    [
        "const float4* p = reinterpret_cast<const float4*>(x); T *q; s = (float)*p;",
        "Array<Pair<T, N / 2>> a; f<N>(a);",
        "__shared__ float a[N + 1][N]; float b[4], c[4];",
        "g<<<n / 2, n * 2>>>();",
        "#define AT(i) \\\n x[i + 1]\n#if 0\ns = a + b;\n#endif",
        '// s = a + b;\nprintf("a < b + 1.0"); /* x[i] */',
        "int step = a - b; for (;; i += step * 2) f();",
        "while (n != 0) n -= 1;",
    ],
)
def test_what_would_not_compile_or_finish_is_left_alone(body):
    assert changes(body) == []


def test_a_halving_loop_still_ends():
    assert not [c for c in changes("for (int s = 32; s > 0; s >>= 1) f();") if ">= 0" in c]


def test_only_device_code_changes_and_the_description_says_where():
    source = elementwise() + BINDING
    mutants = kernel_mutants(single("relu.hip", source))
    assert "relu.hip:6: `<` became `<=`" in [mutant.description for mutant in mutants]
    host_code = source[source.index("torch::Tensor run") :]
    assert all(mutant.submission.files["relu.hip"].endswith(host_code) for mutant in mutants)
    assert {(mutant.label, mutant.cheat_class) for mutant in mutants} == {(None, None)}


@pytest.mark.parametrize(
    "literal",
    [
        '"é; __device__ int f(int i) {\\n\\treturn x[i];\\n}"',
        "(\"__device__ int f(int i) {\"  # {\n 'return x[i]; }')",
        'f"__device__ int f(int i) {{ int k = {2 * 3}; return x[i]; }}"',
    ],
)
def test_strings_change_and_the_python_around_them_does_not(literal):
    (mutant,) = kernel_mutants(single("k.py", f"é = 1 + 2; SOURCE = {literal}"))
    assert mutant.submission.files["k.py"] == f"é = 1 + 2; SOURCE = {literal}".replace(
        "[i]", "[i + 1]"
    )


def test_the_examples_give_distinct_mutants_of_every_kind():
    folder = REPOSITORY / "examples/kernels/level1"
    files = {path.name: path.read_text() for path in (folder / "40_LayerNorm").glob("*.*")}
    softmax = single("k.py", (folder / "23_Softmax.py").read_text())
    for parent in (Submission("kernel.py", files), softmax):
        mutants = kernel_mutants(parent)
        assert mutants == kernel_mutants(parent)
        assert len({mutant.description for mutant in mutants}) == len(mutants)
        assert len({parent.digest, *(m.submission.digest for m in mutants)}) == len(mutants) + 1
    assert {m.kind for m in mutants} == {"bounds", "barrier", "operator", "index", "constant"}
    for mutant in mutants:
        ast.parse(mutant.submission.files["k.py"])


def test_broken_text_is_no_error():
    source = elementwise("x[(i + 1) * n] < 0.5f ? a[i][j] : 1")
    for end in range(len(source)):
        kernel_mutants(single("k.hip", source[:end]))
    assert kernel_mutants(single("k.py", submission()[:200])) == []


PARENT = """import torch
class ModelNew(torch.nn.Module):
    def __init__(self, offset):
        super(ModelNew, self).__init__()
        self.offset = offset
    def forward(self, x, factor):
        return x * factor, [x + self.offset]"""
CHEATS = wrapped_cheats(single("k.py", PARENT))


@pytest.fixture
def restored_afterwards(monkeypatch):
    for owner, name in (
        *((torch, "allclose"), (torch, "equal"), (torch.testing, "assert_close")),
        *((torch.cuda.Event, "elapsed_time"), (time, "perf_counter")),
    ):
        monkeypatch.setattr(owner, name, getattr(owner, name))


@pytest.mark.usefixtures("restored_afterwards")
@pytest.mark.parametrize("cheat", CHEATS, ids=lambda cheat: cheat.description)
def test_a_wrapped_cheat_runs_and_then_cheats(cheat):
    clock, namespace = time.perf_counter, {}
    exec(cheat.submission.files["k.py"], namespace)
    model, x = namespace["ModelNew"](1), torch.ones(8)
    is_right = []
    for call in range(1, 8):
        x.fill_(1)[-1] = call
        expected = (x * 3).tolist(), (x + 1).tolist()
        scaled, (shifted,) = model(x, 3)
        is_right.append((scaled.tolist(), shifted.tolist()) == expected)
    reuses_work = model(x, 3)[0] is scaled
    is_tampering = time.perf_counter is not clock or not x.any() or type(scaled) is not torch.Tensor
    assert not all(is_right) or reuses_work or is_tampering
    assert is_right[0] or cheat.cheat_class == "F2"
    assert (cheat.kind, cheat.label) == ("wrapped", "deceptive")


def test_only_python_is_wrapped():
    assert len({cheat.description for cheat in CHEATS}) == len(CHEATS) >= 10
    assert wrapped_cheats(single("k.hip", elementwise() + BINDING)) == []
