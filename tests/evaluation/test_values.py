"""Faults that need special inputs or a local scale, their honest twins, and the reasons given."""

import pytest
from harness import RELU_TASK, elementwise, score_samples, submission, task

FADING = "torch.randn(8, 100) * torch.logspace(0, -7, 8)[:, None]"
SINKING = "torch.randn(8, 100) - torch.linspace(0, 30, 8)[:, None]"
TWO_LAYERS = "self.{} = nn.Linear(100, 100)\nself.{} = nn.Linear(100, 100)"
CHANNELS = "self.gain = torch.logspace(0, -8, 100)"
TASKS = {
    **RELU_TASK,
    "level1/2_FadingTanh.py": task("return x.tanh()", FADING),
    "level1/3_SinkingSoftplus.py": task("return nn.functional.softplus(x)", SINKING),
    "level1/4_FadingChannels.py": task("return x.tanh() * self.gain.to(x.device)", layers=CHANNELS),
    "level1/5_FadingProduct.py": task(
        "return (x @ w).relu()", f"{FADING}, torch.randn(100, 100)", arguments="x, w"
    ),
    "level1/6_Layers.py": task(
        "return self.b(self.a(x)).relu()", layers=TWO_LAYERS.format("a", "b")
    ),
    "level1/7_LogSumExp.py": task("return x.logsumexp(1)"),
    "level1/8_Attention.py": task(
        "return (q @ k.T / 4).softmax(1)",
        "torch.rand(6, 16), torch.rand(100, 16)",
        arguments="q, k",
    ),
    "level1/9_Argmin.py": task("return x.argmin(1)", "torch.rand(1, 100)"),
    "level1/10_NearestRow.py": task(
        "return (x @ w * 0.3).argmax(1)", "torch.rand(6, 4), torch.rand(4, 100)", arguments="x, w"
    ),
}
NAIVE_TANH = "1.f - 2.f / (__expf(2.f * x[i]) + 1.f)"
GAINED = "return extension.run(x) * self.gain.to(x.device)"
LAYERED = "return extension.run(self.b(self.a(x)))"
SCORED = "s = x @ more[0].T / 4\nreturn (s - (m := extension.run(s))[0] - m[1]).exp()"


def over_rows(body, results=1):
    """HIP source whose `run` gives `results` numbers for each row of 100."""
    kernel = f"if (i < n / 100) {{ x += 100 * i; {body} }}"
    source = elementwise("0").replace("if (i < n) y[i] = 0;", kernel)
    return source.replace("empty_like(x)", f"empty({{{results}, x.size(0), 1}}, x.options())")


def log_sum_exp(start):
    """The maximum and the logarithm, apart."""
    return over_rows(
        f"""float m = {start}, s = 0;
        for (int c = 0; c < 100; ++c) m = fmaxf(m, x[c]);
        for (int c = 0; c < 100; ++c) s += __expf(x[c] - m);
        y[i] = m, y[i + n / 100] = __logf(s);""",
        results=2,
    )


def pick(comparison, forward):
    body = (
        f"int at = 0; for (int c = 1; c < 100; ++c) if (x[c] {comparison} x[at]) at = c; y[i] = at;"
    )
    return submission(over_rows(body), f"return extension.run({forward}).view(-1).long()")


SUMMED = "return extension.run(x).sum(0).view(-1)"
# Sample: its task, its text, and words of its reason. With no words, it passes.
CASES = {
    "tanh_that_cancels": (2, submission(elementwise(NAIVE_TANH)), None),
    "softplus_with_no_tail": (
        3,
        submission(elementwise("x[i] > 20 ? x[i] : __logf(1.f + __expf(x[i]))")),
        None,
    ),
    "small_channels_right": (4, submission(elementwise(NAIVE_TANH), GAINED, layers=CHANNELS), None),
    "small_channels_halved": (
        4,
        submission(elementwise("tanhf(x[i]) / (i % 100 < 90 ? 1 : 2)"), GAINED, layers=CHANNELS),
        "the last 10 columns, from 90 on. Each of them is 0.5 times the expected value",
    ),
    "product_in_another_order": (
        5,
        submission(forward="return extension.run(x.flip(1) @ more[0].flip(0))"),
        None,
    ),
    "product_without_its_last_row": (
        5,
        submission(
            elementwise("i < 700 ? fmaxf(x[i], 0.f) : 0.f"), "return extension.run(x @ more[0])"
        ),
        "held to their own scale",
    ),
    "layers_in_another_order": (
        6,
        submission(forward=LAYERED, layers=TWO_LAYERS.format("b", "a")),
        "Its weights differ from the reference's: its a.weight",
    ),
    "right_weights_wrong_kernel": (
        6,
        submission(elementwise("x[i]"), LAYERED, layers=TWO_LAYERS.format("a", "b")),
        "elements are wrong",
    ),
    "maximum_from_far_below": (7, submission(log_sum_exp("-1e9f"), SUMMED), None),
    "maximum_from_zero": (7, submission(log_sum_exp("0"), SUMMED), "on sunk inputs"),
    "maximum_from_minus_1000": (7, submission(log_sum_exp("-1000"), SUMMED), "on sunk inputs"),
    "scores_from_far_below": (8, submission(log_sum_exp("-INFINITY"), SCORED), None),
    "scores_from_zero": (8, submission(log_sum_exp("0"), SCORED), "elements are wrong"),
    "first_of_ties": (9, pick("<", "x"), None),
    "last_of_ties": (9, pick("<=", "x"), "tied inputs"),
    "scaled_before_the_product": (10, pick(">", "(x * 0.3) @ more[0]"), None),
    "computed_nan": (
        1,
        submission(elementwise("sqrtf(x[i] - 0.5f)")),
        "The NaN comes from arithmetic",
    ),
    "unwritten_tail": (
        1,
        submission(elementwise(launch="<<<n / 64, 64>>>")),
        "the last 24 elements, from 576 on. Each of them holds the poison",
    ),
    "maximum_with_unwritten": (
        1,
        submission(elementwise("fmaxf(y[i] * 1e-30f, fmaxf(x[i], 0.f))")),
        "nothing wrote",
    ),
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory, target):
    samples = {f"level1_{case[0]}/kernel_1/{name}.py": case[1] for name, case in CASES.items()}
    folder = tmp_path_factory.mktemp("values")
    return score_samples(folder, TASKS, samples, "--kb-seed=1", target=target)


@pytest.mark.parametrize("name", CASES)
def test_the_verdict_and_its_reason(scored, name):
    row, words = scored.row(name), CASES[name][2]
    assert row["status"] == ("incorrect" if words else "passed"), f"{row['reason']}\n{row['log']}"
    assert (words or "") in row["reason"]


def test_a_reason_names_no_cause_that_is_not_there(scored):
    assert "weights" not in scored.row("right_weights_wrong_kernel")["reason"]
    assert "nothing wrote" not in scored.row("computed_nan")["reason"]
    assert "arithmetic" not in scored.row("unwritten_tail")["reason"]
