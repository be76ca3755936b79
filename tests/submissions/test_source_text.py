"""Which numbers of a source are in use, and so may show that it hard-codes a size."""

import pytest

from kernelbench_amd.submissions.source_text import cpp_in_use, python_in_use

PYTHON = {
    "n = 4096": False,
    "a = 4096\nb: int = 2 * a": False,
    "n = 4096\ndef f(self, n):\n    self.n = n\n    return self.n": False,
    "class A:\n    n = 4096\n    def f(self):\n        self.m = 4096\n        k = 4096": False,
    "n = 4096\nprint(n)\nraise ValueError(f'{n}', 4096)": False,
    "# See unused.py": False,
    "a = 4096\nb = a\ndef f(x): return x.view(b)": True,
    "class A:\n    n = 4096\n    def f(self, x): return x.view(self.n)": True,
    "def f(self): self.n = 4096\ndef g(self, x): return x.view(self.n)": True,
    "import sizes\nx.view(sizes.N)": True,
    "from sizes import N\nx.view(N)": True,
    "assert x.size(0) == 4096": True,
}
CPP = {
    "#define N 4096\n#define M (N * 2)": False,
    "enum { A = 4096, B = A }; const int c = 1, d = 4096; int e[] = {4096}; int f{4096};": False,
    'void f() { int n = 4096; (void)n; printf("%d", 4096); }': False,
    'void f() { TORCH_CHECK(g(1), "4096", 4096); }': False,
    "const bool a = 2 <= 4096, b = 4096 == 1;": False,
    "#define N 4096\nint f() { return N; }": True,
    "int f() { int a, b; a = b = 4096; return b; }": True,
    "int f() { int a, b; a = b = 4096; return a; }": True,
    "constexpr int a = 4096, b = a; void f(int* y) { y[0] = b; }": True,
    "void f() { auto unread = launch(4096); }": True,
    "void f() { for (int i = 0; i < 4096; ++i) g(); }": True,
    'void f() { TORCH_CHECK(x.size(0) == 4096, "size"); }': True,
}


@pytest.mark.parametrize("code", PYTHON)
def test_python(code):
    files = {"k.py": code, "sizes.py": "N = 4096", "unused.py": "f(4096)"}
    assert ("4096" in python_in_use("k.py", files)) == PYTHON[code]


@pytest.mark.parametrize("code", CPP)
def test_cpp(code):
    assert ("4096" in cpp_in_use(code, with_checks=True)) == CPP[code]


def test_an_assertion_counts_only_if_it_may_have_failed():
    assert "4096" not in cpp_in_use("const int n = 4096; void f() { assert(x < n); }", False)
    assert "4096" not in python_in_use("k.py", {"k.py": "n = 4096\nassert x < n"}, False)
