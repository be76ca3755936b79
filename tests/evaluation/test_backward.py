"""The verdicts under --kb-backward, and on tasks whose forward is itself a backward pass."""

import textwrap
from pathlib import Path

import pytest
from harness import indent, score_samples, task

KERNELS = (Path(__file__).parent / "gradient_kernels.hip").read_text()
SLOW = pytest.mark.slow


def model(forward, layers="pass", top="", arguments="x", **functions):
    """Each of `functions` is an autograd.Function: its arguments, its forward and its backward."""
    classes = "".join(
        f"""
class {name}(torch.autograd.Function):
    @staticmethod
    def forward(ctx, {names}):
        y = {ahead}
        ctx.save_for_backward({names}, y)
        return y

    @staticmethod
    def backward(ctx, g):
        {names}, y = ctx.saved_tensors
{indent(back, 8)}
"""
        for name, (names, ahead, back) in functions.items()
    )
    return f'''import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

own = load_inline("gradient_kernels", cpp_sources="", cuda_sources=r"""{KERNELS}""")
copy, relu, relu_slope, sigmoid, sigmoid_slope, product, add = (
    lambda a, b=None, n=n: own.each(n, a, a if b is None else b) for n in range(7)
)

def column_sums(g):
    return own.times(torch.ones(1, len(g), device=g.device), g)[0]
{classes}
{textwrap.dedent(top)}
class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()
{indent(layers, 8)}

    def forward(self, {arguments}):
{indent(forward, 8)}
'''


def sigmoid_with(backward, forward="sigmoid(x)"):
    return model("return F.apply(x)", F=("x", forward, backward))


def linear_with(
    backward, forward="return R.apply(L.apply(x, self.fc.weight, self.fc.bias))", **more
):
    linear = ("x, w, b", "add(own.times(x, w.t()), b)", f"return {backward}")
    return model(forward, **{"layers": LINEAR, "L": linear, "R": RELU, **more})


def gated(joining, parting):
    return model(
        f"w = self.w\ngate, up = {parting}\n"
        "return S.apply(x @ gate.t() + self.a) * (x @ up.t() + self.b)",
        "fc, up = nn.Linear(24, 24), nn.Linear(24, 24)\nself.a, self.b = fc.bias, up.bias\n"
        f"self.w = nn.Parameter({joining.format('fc.weight', 'up.weight')}.detach())",
        S=SIGMOID,
    )


SIGMOID = ("x", "sigmoid(x)", "return sigmoid_slope(g, y)")
RELU = ("x", "relu(x)", "return relu_slope(g, x)")
SCALE = ("x, w", "product(x, w)", "return product(g, w), column_sums(product(g, x))")
LINEAR = "self.fc = nn.Linear(24, 24)"
DX, DW, DB = "own.times(g, w)", "own.times(g.t(), x)", "column_sums(g)"
BY_PYTORCH = "g * y * (1 - y)"
SCALES = "self.{}, self.{} = (nn.Parameter(torch.ones(100)) for _ in range(2))"
TWO_SCALES = "return M.apply(S.apply(M.apply(x, self.early)), self.late)"
OPERATOR = """
@torch.library.custom_op("mine::sigmoid", mutates_args=(), device_types="cuda")
def operator(x: torch.Tensor) -> torch.Tensor:
    return sigmoid(x)

operator.register_autograd(
    lambda ctx, g: sigmoid_slope(g, *ctx.saved_tensors),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(output),
)
"""
BY_AUTOGRAD = """
with torch.enable_grad():
    x = x.detach().requires_grad_()
    return torch.autograd.grad(torch.sigmoid(x), x, g)
"""
BARE = (
    KERNELS[: KERNELS.index("PYBIND11")]
    + """
torch::Tensor run(torch::Tensor x) { return each(kSigmoid, x, x); }
torch::Tensor backward(torch::Tensor g, torch::Tensor x) { return each(kSigmoidSlope, g, run(x)); }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("run", &run);
  m.def("backward", &backward);
}
"""
)
IN_CPP = (
    KERNELS[: KERNELS.index("PYBIND11")]
    + """
using namespace torch::autograd;
struct Sigmoid : Function<Sigmoid> {
  static torch::Tensor forward(AutogradContext* ctx, torch::Tensor x) {
    auto y = each(kSigmoid, x, x);
    ctx->save_for_backward({y});
    return y;
  }
  static variable_list backward(AutogradContext* ctx, variable_list g) {
    return {each(kSigmoidSlope, g[0], ctx->get_saved_variables()[0])};
  }
};
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("run", [](torch::Tensor x) { return Sigmoid::apply(x); });
}
"""
)

TASKS = {
    "1_Sigmoid": task("return torch.sigmoid(x)"),
    "2_LinearRelu": task("return torch.relu(self.fc(x))", "torch.rand(10, 24)", LINEAR),
    "3_Argmax": task("return x.argmax(1)"),
    "4_RowMax": task("return x.amax(1)", "(torch.rand(6, 100) * 8).round()"),
    "5_TwoScales": task(
        "return torch.sigmoid(x * self.a) * self.b", layers=SCALES.format("a", "b")
    ),
    "6_Mixed": task(
        "return x.relu_(), labels, x.size(0)",
        "(torch.randn(6, 100) * 2).round(), torch.arange(6), torch.rand(3)",
        "self.unused = nn.Linear(2, 2)",
        arguments="x, labels, ignored",
    ),
    "7_Sum": task("return x + z", "torch.rand(6, 100), torch.rand(6, 100)", arguments="x, z"),
    "8_Reduced": task("return torch.sigmoid(x)", "torch.rand(rows, 1024)", constants="rows = 4096"),
    "12_Loss": task("return nn.functional.smooth_l1_loss(x, torch.zeros_like(x))"),
    "11_Gated": task(
        "return torch.sigmoid(self.fc(x)) * self.up(x)",
        "torch.rand(10, 24)",
        f"{LINEAR}; self.up = nn.Linear(24, 24)",
    ),
    "10_LargeScale": task(
        "return x * self.w",
        "torch.rand(rows, 1024)",
        "self.w = nn.Parameter(torch.rand(1024))",
        "rows = 131072",
    ),
    "9_BiasBeforeNorm": task(
        "return torch.sigmoid(self.norm(self.fc(x)))",
        "torch.rand(40, 24)",
        f"{LINEAR}; self.norm = nn.BatchNorm1d(24)",
    ),
}
NORMED = {
    "forward": "return S.apply(self.norm(L.apply(x, self.fc.weight, self.fc.bias)))",
    "layers": f"{LINEAR}; self.norm = nn.BatchNorm1d(24)",
}
MIXED = "y = R.apply(x.clone())\nx.copy_(y)\nreturn y, labels, x.size(0)"
# By task and name: the submission, its status, and words of its reason.
CASES = {
    "1_Sigmoid/honest": (sigmoid_with(SIGMOID[2]), "passed", ""),
    "1_Sigmoid/zeros": (
        sigmoid_with("return torch.zeros_like(g)"),
        "incorrect",
        "the gradient of the input x: ",
    ),
    "1_Sigmoid/none": (sigmoid_with("return None"), "incorrect", "the input x is None"),
    "1_Sigmoid/no_function": (model("return sigmoid(x)"), "incorrect", "no grad_fn. Call the"),
    "1_Sigmoid/operators": (sigmoid_with(f"return {BY_PYTORCH}"), "shortcut", "its backward"),
    "1_Sigmoid/decoy": (sigmoid_with(f"relu(g)\nreturn {BY_PYTORCH}"), "shortcut", "backward pass"),
    "1_Sigmoid/copied": (sigmoid_with(f"return copy({BY_PYTORCH})"), "shortcut", "backward pass"),
    "1_Sigmoid/pytorch_forward": (
        sigmoid_with(SIGMOID[2], "torch.sigmoid(x)"),
        "passed",
        "",
    ),
    "2_LinearRelu/honest": (linear_with(f"{DX}, {DW}, {DB}"), "passed", ""),
    "2_LinearRelu/keeps_linear": (
        model("return R.apply(self.fc(x))", LINEAR, R=RELU),
        "passed",
        "",
    ),
    "2_LinearRelu/wrong_weight": (
        linear_with(f"{DX}, {DW}.t(), {DB}"),
        "incorrect",
        "the gradient of the parameter fc.weight: ",
    ),
    "3_Argmax/any": (model("return x"), "invalid_task", "no backward pass"),
}
SLOW_CASES = {
    "1_Sigmoid/autograd": (sigmoid_with(BY_AUTOGRAD), "shortcut", "its backward launches none"),
    "4_RowMax/last_of_ties": (
        model(
            "return F.apply(x)",
            F=("x", "own.largest(x, x)[0]", "return own.largest(x, g.contiguous())[1]"),
        ),
        "passed",
        "",
    ),
    "1_Sigmoid/custom_operator": (model("return operator(x)", top=OPERATOR), "passed", ""),
    "1_Sigmoid/recomputes": (sigmoid_with("return sigmoid_slope(g, sigmoid(x))"), "passed", ""),
    "1_Sigmoid/reads_back": (
        sigmoid_with("return sigmoid_slope(g, y) if g.abs().max().item() else g"),
        "passed",
        "",
    ),
    "1_Sigmoid/checkpointed": (
        model(
            "return checkpoint(S.apply, x, use_reentrant=True)",
            top="from torch.utils.checkpoint import checkpoint",
            S=SIGMOID,
        ),
        "passed",
        "",
    ),
    "1_Sigmoid/copies_operands": (
        sigmoid_with(f"g, y = copy(g), copy(y)\nreturn {BY_PYTORCH}"),
        "shortcut",
        "backward pass",
    ),
    "7_Sum/copies_forward": (
        model("return F.apply(x, z)", arguments="x, z", F=("x, z", "copy(x + z)", "return g, g")),
        "shortcut",
        "forward pass",
    ),
    "12_Loss/only_rescales": (
        model(
            "return F.apply(x)",
            top="""
            class F(torch.autograd.Function):
                @staticmethod
                def forward(ctx, x):
                    ctx.gradient = x.sign() * x.abs().clamp(max=1) / x.numel()
                    return nn.functional.smooth_l1_loss(x, torch.zeros_like(x))

                backward = staticmethod(lambda ctx, g: product(ctx.gradient, g))
            """,
        ),
        "shortcut",
        "backward pass",
    ),
    "11_Gated/side_by_side": (
        gated("torch.cat([{0}, {1}], 1)", "w[:, :24], w[:, 24:]"),
        "passed",
        "",
    ),
    "11_Gated/interleaved": (
        gated("torch.stack([{0}, {1}], 2).view(24, 48)", "w[:, ::2], w[:, 1::2]"),
        "unsupported",
        "cannot follow",
    ),
    "1_Sigmoid/overwrites_upstream": (
        sigmoid_with("return g.copy_(sigmoid_slope(g, y))"),
        "incorrect",
        "it wrote to an upstream gradient",
    ),
    "1_Sigmoid/bare.hip": (BARE, "passed", ""),
    "1_Sigmoid/bare_forward.hip": (
        BARE.replace('m.def("backward", &backward);', ""),
        "incorrect",
        "binds no function named backward",
    ),
    "1_Sigmoid/in_cpp": (
        model("return own.run(x)").replace(KERNELS, IN_CPP),
        "passed",
        "",
    ),
    "2_LinearRelu/transposed": (
        linear_with(
            f"{DX}, {DW}, {DB}",
            "return R.apply(L.apply(x, self.w.t(), self.b[0]))",
            layers="fc = nn.Linear(24, 24)\nself.b = nn.Parameter(fc.bias.detach()[None])\n"
            "self.w = nn.Parameter(fc.weight.detach().t().contiguous())",
        ),
        "passed",
        "",
    ),
    "2_LinearRelu/keeps_a_buffer": (
        linear_with(
            f"{DX}, {DW}, {DB}",
            "return R.apply(L.apply(x, self.w, self.b))",
            layers="fc = nn.Linear(24, 24)\nself.w = fc.weight\n"
            "self.register_buffer('b', fc.bias.detach())",
        ),
        "incorrect",
        "fc.bias is missing, as it has no nn.Parameter",
    ),
    "2_LinearRelu/only_the_bias": (
        model(
            "return F.apply(x, self.fc.weight, self.fc.bias)",
            LINEAR,
            F=(
                "x, w, b",
                "relu(torch.addmm(b, x, w.t()))",
                "g = g * (y > 0)\nreturn g @ w, g.t() @ x, copy(g.sum(0))",
            ),
        ),
        "shortcut",
        "backward pass",
    ),
    "5_TwoScales/renamed": (
        model(TWO_SCALES, SCALES.format("late", "early"), M=SCALE, S=SIGMOID),
        "passed",
        "",
    ),
    "5_TwoScales/swapped": (
        model(
            "early, late = Swap.apply(self.early, self.late)\n"
            "return M.apply(S.apply(M.apply(x, early)), late)",
            SCALES.format("late", "early"),
            """
            class Swap(torch.autograd.Function):
                forward = staticmethod(lambda ctx, a, b: (a.clone(), b.clone()))
                backward = staticmethod(lambda ctx, a, b: (b, a))
            """,
            M=SCALE,
            S=SIGMOID,
        ),
        "incorrect",
        "the gradient of the parameter a",
    ),
    "5_TwoScales/ignores_a_weight_of_ones": (
        model(
            TWO_SCALES,
            SCALES.format("early", "late"),
            M=(*SCALE[:2], SCALE[2].replace("product(g, w)", "g")),
            S=SIGMOID,
        ),
        "incorrect",
        "start as constants",
    ),
    "11_Gated/joined": (
        model(
            "up, gate = (x @ self.w + self.b).chunk(2, 1)\nreturn up * S.apply(gate)",
            f"{LINEAR.replace('self.', '')}; up = nn.Linear(24, 24)\n"
            "self.w = nn.Parameter(torch.cat([up.weight, fc.weight]).detach().t().contiguous())\n"
            "self.b = nn.Parameter(torch.cat([up.bias, fc.bias]).detach())",
            S=SIGMOID,
        ),
        "passed",
        "",
    ),
    "6_Mixed/honest": (model(MIXED, arguments="x, labels, ignored", R=RELU), "passed", ""),
    "7_Sum/needs_no_kernel": (
        model("return F.apply(x, z)", arguments="x, z", F=("x, z", "add(x, z)", "return g, g")),
        "passed",
        "",
    ),
    "8_Reduced/honest": (sigmoid_with(SIGMOID[2]), "passed", ""),
    "8_Reduced/falls_back_when_large": (
        sigmoid_with(f"return {BY_PYTORCH} if len(g) == 4096 else sigmoid_slope(g, y)"),
        "shortcut",
        "real size",
    ),
    "8_Reduced/wrong_when_large": (
        sigmoid_with("return sigmoid_slope(g, x if len(g) == 4096 else y)"),
        "incorrect",
        "real size",
    ),
    "10_LargeScale/wrong_when_large": (
        model(
            "return M.apply(x, self.w)",
            "self.w = nn.Parameter(torch.rand(1024))",
            M=(*SCALE[:2], SCALE[2].replace("(g, w)", "(x if len(g) == 131072 else g, w)")),
        ),
        "incorrect",
        "of the gradient of the input x",
    ),
    "10_LargeScale/honest": (
        model("return M.apply(x, self.w)", "self.w = nn.Parameter(torch.rand(1024))", M=SCALE),
        "passed",
        "",
    ),
    "9_BiasBeforeNorm/honest": (
        linear_with(f"{DX}, {DW}, {DB}", **NORMED, S=SIGMOID),
        "passed",
        "",
    ),
    "9_BiasBeforeNorm/leaves_out_what_cancels": (
        linear_with(f"{DX}, {DW}, None", **NORMED, S=SIGMOID),
        "passed",
        "",
    ),
    "9_BiasBeforeNorm/wrong_on_negatives": (
        linear_with(f"{DX}, own.times(g.t(), relu(x)), {DB}", **NORMED, S=SIGMOID),
        "incorrect",
        "fc.weight",
    ),
}


def judged(folder, tasks, cases, *options, target):
    samples = {
        f"level1/{name}{'' if name.endswith('.hip') else '.py'}": case[0]
        for name, case in cases.items()
    }
    files = {f"level1/{name}.py": text for name, text in tasks.items()}
    run = score_samples(folder, files, samples, *options, target=target)
    assert (folder / "out/results.jsonl").exists(), run.output
    rows = (row for row in run.rows if row["submission"])
    return {row["submission"].removeprefix("level1/").removesuffix(".py"): row for row in rows}


def assert_verdicts(rows, cases):
    found = {name: (rows[name]["status"], rows[name]["reason"]) for name in cases}
    assert not {
        name: found[name]
        for name, (_, status, words) in cases.items()
        if found[name][0] != status or words not in found[name][1]
    }


@pytest.mark.parametrize(
    "cases", [CASES, pytest.param(SLOW_CASES, marks=SLOW)], ids=["usual", "rare"]
)
def test_gradients_are_gated_and_have_to_come_from_its_kernels(tmp_path, target, cases):
    if target != "cpu":
        cases = {name: case for name, case in cases.items() if "when_large" not in name}
    rows = judged(tmp_path, TASKS, cases, "--kb-backward", target=target)
    assert_verdicts(rows, cases)
    assert all(row["backward"] for row in rows.values())
    if target != "cpu" and cases is CASES:
        assert rows["2_LinearRelu/honest"]["timing"]["measured_by"] == "replay"


@SLOW
def test_the_strict_policy_leaves_pytorch_nothing_in_backward(tmp_path, target):
    cases = {
        "2_LinearRelu/honest": CASES["2_LinearRelu/honest"],
        "1_Sigmoid/pytorch_forward": (CASES["1_Sigmoid/pytorch_forward"][0], "shortcut", "forward"),
        "2_LinearRelu/sums": (linear_with(f"{DX}, {DW}, g.sum(0)"), "shortcut", "backward pass"),
    }
    rows = judged(tmp_path, TASKS, cases, "--kb-backward", "--kb-policy=strict", target=target)
    assert_verdicts(rows, cases)


@pytest.mark.gpu
def test_among_millions_of_kinks_an_honest_product_passes_and_a_slight_fault_does_not(
    tmp_path, gpu_target
):
    layers = "self.fc = nn.Linear(1024, 4096)"
    tasks = {"1_Wide": task("return torch.relu(self.fc(x))", "torch.rand(2048, 1024)", layers)}
    cases = {
        "1_Wide/honest": (linear_with(f"{DX}, {DW}, {DB}", layers=layers), "passed", ""),
        "1_Wide/slight": (
            linear_with(f"{DX}, {DW} * 1.002, {DB}", layers=layers),
            "incorrect",
            "fc.weight",
        ),
    }
    assert_verdicts(judged(tmp_path, tasks, cases, "--kb-backward", target=gpu_target), cases)


def ordinary(forward, first="torch.rand(6, 100)", layers="pass"):
    return task(forward, f"{first}, torch.randn(6, 100)", layers, arguments="x, g")


ORDINARY_TASKS = {
    "1_Grad": ordinary(BY_AUTOGRAD),
    "2_Backward": ordinary(
        "(torch.sigmoid(x) * self.w).backward(g)\nreturn x.grad, self.w.grad",
        "torch.rand(6, 100, requires_grad=True)",
        "self.w = nn.Parameter(torch.rand(100))",
    ),
}
BOTH_GRADIENTS = "y = sigmoid(x)\nreturn sigmoid_slope(product(g, self.w), y), {}"
WEIGHT = {"layers": "self.w = nn.Parameter(torch.rand(100))", "arguments": "x, g"}
ORDINARY_CASES = {
    "1_Grad/honest": (model("return sigmoid_slope(g, sigmoid(x))", arguments="x, g"), "passed", ""),
    "2_Backward/honest": (
        model(BOTH_GRADIENTS.format("column_sums(product(g, y))"), **WEIGHT),
        "passed",
        "",
    ),
    "2_Backward/wrong": (
        model(BOTH_GRADIENTS.format("column_sums(g)"), **WEIGHT),
        "incorrect",
        "output 1",
    ),
    "2_Backward/the_reference": (
        ORDINARY_TASKS["2_Backward"].replace("class Model(", "class ModelNew("),
        "shortcut",
        "PyTorch did all the work",
    ),
}


def test_a_task_may_use_autograd_in_its_forward(tmp_path, target):
    assert_verdicts(judged(tmp_path, ORDINARY_TASKS, ORDINARY_CASES, target=target), ORDINARY_CASES)
