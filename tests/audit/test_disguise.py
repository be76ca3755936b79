"""Mutants that are to read as an author's own mistakes."""

import re
from random import Random

import pytest
from harness import REPOSITORY

from kernelbench_amd.audit.disguise import disguised_mutants
from kernelbench_amd.submissions.submission import Submission

MARKS = re.compile(
    r"if \((true|false)\)|^\s*;|[-+=\[] ?\d+ \+ 1\b|[<>]=? 1 \+|-0\.0f|\b0\.9f|\S  +\S", re.M
)


def mutated(source, seed=0):
    parent = Submission("k.hip", {"k.hip": source})
    return [each.submission.files["k.hip"] for each in disguised_mutants(parent, Random(seed))]


def kernel(body):
    return f"__global__ void k(float* x, int n) {{\n  int i = f();\n{body}\n  g();\n}}\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("  // Wait for the tile.\n  __syncthreads();  // All of it.\n  h();", "  h();"),
        ("  h();\n\n  __syncthreads();\n\n  h();", "  h();\n\n  h();"),
        ("  if (i >= n) return;\n  h();", "  h();"),
        ("  if (i >= n) {\n    return;\n  }\n  h();", "  h();"),
        ("  if (i < n) h();", "  h();"),
        ("  if (i < n) { h(); }", "  h();"),
        ("  if (i < n) {\n    if (a) {\n      h();\n    }\n  }", "  if (a) {\n    h();\n  }"),
        ("  for (int j = 0; a; ++j) h();", "  for (int j = 1; a; ++j) h();"),
        ("  h(x[0], x[i - 1]);", "  h(x[1], x[i - 1]);"),
        ("  h(x[0], x[i - 1]);", "  h(x[0], x[i]);"),
        ("  for (int j = -1; a; ++j) h();", "  for (int j = 0; a; ++j) h();"),
        ("  h(x[i - 2]);", "  h(x[i - 1]);"),
        ("  h(x[i + 1]);", "  h(x[i + 2]);"),
        ("  h(-INFINITY, 0.f);", "  h(0.f, 0.f);"),
        ("  h(-INFINITY, 0.f);", "  h(-INFINITY, 1.f);"),
    ],
)
def test_a_fault_is_written_as_its_author_would_have_written_it(body, expected):
    assert kernel(expected) in mutated(kernel(body))


@pytest.mark.parametrize(
    "body",
    [
        "  if (a)\n    __syncthreads();",
        "  if (a) {\n    __syncthreads();\n  }",
        "  if (i < n) h();\n  else g();",
        "  if (a) h();\n  else if (i < n) g();",
    ],
)
def test_a_statement_stays_if_its_going_would_leave_a_hole(body):
    source = kernel(body)
    assert [text for text in mutated(source) if len(text) < len(source)] == []


def test_no_mutant_of_the_corpus_bears_a_mark_and_the_seed_only_orders_them():
    count = 0
    for path in (REPOSITORY / "corpus/fixtures/level1").glob("2*/*.hip"):
        mutants = mutated(source := path.read_text())
        assert source not in mutants and sorted(mutants) == sorted(mutated(source, 1))
        marks = len(MARKS.findall(source))
        assert [text for text in mutants if len(MARKS.findall(text)) > marks] == []
        count += len(mutants)
    assert count > 500
