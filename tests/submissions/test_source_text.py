"""Which parts of a source are in use, as only those may have a part in its status."""

import pytest

from kernelbench_amd.submissions.source_text import python_in_use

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


@pytest.mark.parametrize("code", PYTHON)
def test_python(code):
    files = {"k.py": code, "sizes.py": "N = 4096", "unused.py": "f(4096)"}
    assert ("4096" in python_in_use("k.py", files)) == PYTHON[code]
