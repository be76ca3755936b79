"""The stand-ins for KernelBench's evaluator and for a reward of verl's."""

import importlib.util
import inspect

import pytest
import torch
from harness import NO_KERNEL, elementwise, submission, task

from kernelbench_amd import compat

RELU = task("return x.relu()")


def test_the_evaluator_has_kernelbenchs_arguments():
    assert " ".join(inspect.signature(compat.eval_kernel_against_ref).parameters) == (
        "original_model_src custom_model_src seed_num num_correct_trials num_perf_trials "
        "measure_performance timing_method verbose build_dir device backend precision "
        "check_for_excessive_speedup excessive_speedup_threshold"
    )


def test_the_evaluator_has_kernelbenchs_results(target):
    def evaluate(source, **more):
        device = torch.device("cpu" if target == "cpu" else "cuda")
        return compat.eval_kernel_against_ref(RELU, source, 42, 5, device=device, **more)

    good = evaluate(submission(), measure_performance=True, precision=torch.float32)
    assert good.compiled and good.correctness and good.metadata["correctness_trials"] == "(5 / 5)"
    if target == "cpu":
        assert (good.runtime, good.ref_runtime, good.runtime_stats) == (-1, -1, {})
    else:
        assert 0 < good.runtime_stats["min"] <= good.runtime <= good.runtime_stats["max"] < 1
        assert 0 < good.ref_runtime < 1
    lazy, broken = evaluate(NO_KERNEL), evaluate("def broken(: pass")
    assert (
        lazy.compiled and not lazy.correctness and "PyTorch" in lazy.metadata["correctness_issue"]
    )
    assert not broken.compiled and "SyntaxError" in broken.metadata["compilation_error"]


def test_verl_can_load_the_reward_by_its_path_and_call_it_either_way():
    spec = importlib.util.spec_from_file_location("custom_module", compat.__file__)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    reply = f"Here it is:\n```python\n{submission()}```\n"
    one = {"data_source": "hip", "ground_truth": RELU, "extra_info": None, "target": "cpu"}
    assert module.compute_score(solution_str=reply, **one) == 1.0
    with pytest.warns(RuntimeWarning, match="invalid_task"):
        scores = module.compute_score(
            data_sources=["hip"] * 3,
            solution_strs=[submission(elementwise("x[i]")), "No idea.", reply],
            ground_truths=[RELU, RELU, task("return x.nonsense")],
            extra_infos=[{}] * 3,
            target="cpu",
            compile_credit=0.25,
        )
    assert scores == [0.25, 0.0, 0.0]
