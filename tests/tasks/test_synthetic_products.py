"""Synthetic tasks whose main work is a product or a convolution, and those with several shapes."""

from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
import torch
from harness import BINDING, elementwise, score, write_files
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from rows import command

from kernelbench_amd.tasks.loading import checked_shapes
from kernelbench_amd.tasks.sizing.trace import meta_tensors, on_meta
from kernelbench_amd.tasks.synthetic.blueprint import source_of
from kernelbench_amd.tasks.synthetic.generation.composition import compose
from kernelbench_amd.tasks.synthetic.generation.constraints import (
    CONFLICTS,
    KINDS,
    PRODUCT_CONSTRAINTS,
    Constraint,
    DoesNotFit,
    read_constraints,
)
from kernelbench_amd.tasks.synthetic.generation.operator_graph import operator_graph
from kernelbench_amd.tasks.task import Task, find_tasks, packaged_tasks

SEEDS = st.integers(0, 2**32)


def composed(seed, constraint):
    try:
        source = source_of(compose(Random(seed), constraint))
    except DoesNotFit:
        assume(False)
    made = Task("synthetic", 1, "Task", Path("1_Task.py"))
    vars(made)["source"] = source  # Unlike a task from text, it may be loaded in this process.
    return made


def lone(name, kinds, **more):
    return Constraint(operators=(name,), **{name: tuple(kinds) or ("plain",)}, **more)


def synthesize(capsys, folder, form, count=1):
    write_files(folder, {"c.yaml": form})
    options = (f"--constraints={folder / 'c.yaml'}", f"--out={folder / 'levels'}")
    return command(capsys, "synthesize", "--mode=constraint", f"--count={count}", *options)


@settings(max_examples=40)
@given(SEEDS, st.sets(st.sampled_from(KINDS["convolution"]), max_size=4))
def test_a_convolution_is_of_just_the_kinds_that_were_asked_for(seed, kinds):
    assume(not any(pair <= kinds for pair in CONFLICTS))
    model, _ = on_meta(composed(seed, lone("convolution", sorted(kinds))), {})
    (conv,) = model.children()
    found = {
        "strided": min(conv.stride) > 1,
        "padded": min(conv.padding) > 0,
        "dilated": min(conv.dilation) > 1,
        "grouped": 1 < conv.groups < conv.in_channels,
        "depthwise": conv.groups == conv.in_channels,
        "pointwise": max(conv.kernel_size) == 1,
        "transposed": conv.transposed,
        "asymmetric": len(set(conv.kernel_size)) > 1,
    }
    assert {kind for kind, holds in found.items() if holds} == kinds


@settings(max_examples=20)
@given(SEEDS, st.sets(st.sampled_from(KINDS["matmul"])))
def test_a_product_is_of_just_the_kinds_that_were_asked_for(seed, kinds):
    made = composed(seed, lone("matmul", sorted(kinds)))
    graph = operator_graph(made)
    (product,) = (name for name in graph.operators if name not in ("tril", "triu"))
    assert product == ("bmm" if "batched" in kinds else "mm") and len(graph.input_shapes) == 2
    assert ("torch.tri" in made.source) == ("triangular" in kinds)
    assert (".T" in made.source or ".transpose" in made.source) == ("transposed" in kinds)


@settings(max_examples=25)
@given(SEEDS, st.sampled_from([Constraint(), *read_constraints(PRODUCT_CONSTRAINTS)]))
def test_one_model_runs_at_every_listed_shape_and_at_both_ends_of_the_ranges(seed, constraint):
    made = composed(seed, replace(constraint, shapes=3))
    declared = checked_shapes(made)
    ends = [{name: axis.sizes[end] for name, axis in declared.axes.items()} for end in (0, -1)]
    model, seen = on_meta(made, {})[0], []
    for constants in [*(shape.constants for shape in declared.listed), *ends]:
        inputs = on_meta(made.with_constants(constants), {})[1]
        with torch.no_grad(), meta_tensors():
            assert model(*inputs).numel()
        seen.append(str([each.shape for each in inputs]))
    assert len(set(seen[:3])) == 3


def test_each_split_of_the_packaged_set_has_products_convolutions_and_shapes():
    marks = ("torch.matmul", "torch.tri", ".T", "Conv1d", "ConvTranspose", "groups=", "WORKLOAD")
    later = packaged_tasks("synthetic")[500:]
    for split in ("train", "held-out"):
        text = "".join(each.source for each in later if f"Split: {split}." in each.source)
        assert [mark for mark in marks if mark not in text] == []


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["composition", "constraint"])
def test_with_no_constraints_some_tasks_have_products_convolutions_and_shapes(
    tmp_path, capsys, mode
):
    assert command(capsys, "synthesize", f"--mode={mode}", f"--out={tmp_path}")[0] == 0
    text = "".join(each.source for each in find_tasks(tmp_path))
    assert "torch.matmul" in text and "lone_convolution" in text and "WORKLOAD_SHAPES" in text


@pytest.mark.slow
def test_a_constraint_puts_its_product_before_its_operators(tmp_path, capsys):
    form = "Matmul: Batched, transposed\noperators: [activation]\nshapes: 2"
    assert synthesize(capsys, tmp_path, form)[0] == 0
    (made,) = find_tasks(tmp_path / "levels")
    operators = operator_graph(made).operators
    assert operators[0] == "bmm" and len(operators) > 1 and len(checked_shapes(made).listed) == 2


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("matmul: batchd", "Did you mean batched?"),
        ("matmul: [plain, batched]", "Give it alone"),
        ("convolution: [pointwise, dilated]", "both dilated and pointwise"),
        ("convolution: any\nexclude: convolution", "both wants and excludes"),
        ("convolution: asymmetric\nlayout: signal", "asymmetric convolution does not fit"),
        ("convolution: grouped\nshape: [64, 3, 224, 224]", "grouped convolution does not fit"),
        ("convolution: dilated\nshape: [64, 8, 2, 2]", "too small"),
        ("matmul: any\nlayout: image", "matmul does not fit"),
        ("shapes: [2, 3]", "takes one value"),
        ("shapes: 99", "too large"),
    ],
)
def test_a_product_that_cannot_be_made_says_why(tmp_path, capsys, form, words):
    code, output = synthesize(capsys, tmp_path, form)
    assert code in (2, 4) and words in output


@pytest.mark.slow
def test_a_kernel_with_its_sizes_written_in_fails_a_task_with_several_shapes(tmp_path, capsys):
    assert synthesize(capsys, tmp_path, "layout: rows\noperators: scalar\nshapes: 2")[0] == 0
    (made,) = find_tasks(tmp_path / "levels")
    expression = made.source.partition("x = x ")[2].partition("\n")[0]
    width = checked_shapes(made).listed[0].constants["features"]
    honest = elementwise(f"x[i] {expression}f") + BINDING
    fixed = honest.replace("x.numel()", f"x.size(0) * {width}")
    write_files(tmp_path / "kernels" / made.id, {"honest.hip": honest, "written_in.hip": fixed})
    scored = score(tmp_path)
    assert scored.row("honest")["status"] == "passed"
    assert scored.row("written_in")["status"] in ("incorrect", "runtime_error")
