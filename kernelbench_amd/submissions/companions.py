"""The other files that a source file needs, found by name in time that the folder does not set."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..files.markdown import CodeBlock
from .computed_names import ComputedNames
from .file_types import SOURCE_SUFFIXES, file_type

_WORD = re.compile(r"[\w.+-]+")
_QUOTED_NAME = re.compile(r"""["'/]([^"'/\n]++)(?=["'])""")
_IMPORT = re.compile(r"^[ \t]*+(?:from|import)[ \t]+(.+)", re.MULTILINE)
# More files of one name than this, in other folders, are other samples' own.
_MAX_NAMESAKES = 16


class Companions:
    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = set(paths)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._computed = ComputedNames(self._paths)
        self._by_name_and_ancestor: dict[str, dict[str, list[str]]] = {}
        for path in sorted(self._paths):
            self._by_name[posixpath.basename(path)].append(path)

    def of(self, path: str, code: str) -> list[str]:
        folder = posixpath.dirname(path)
        names = {*_WORD.findall(code), *_QUOTED_NAME.findall(code)}
        found = []
        if file_type(path) == ".py":
            modules = set(re.findall(r"\w+", " ".join(_IMPORT.findall(code))))
            packages = {posixpath.join(folder, module, "__init__.py") for module in modules}
            found = [*sorted(packages & self._paths), *self._computed.of(path, code, self._by_name)]
            names |= {f"{module}.py" for module in modules}
        for name in sorted(name for name in names if name in self._by_name):
            found += self._nearest(folder, name)
        return found

    def _nearest(self, folder: str, name: str) -> list[str]:
        """The file in `folder`, else those under it, else those under the nearest folder above."""
        if (beside := posixpath.join(folder, name)) in self._paths:
            return [beside]
        if name not in self._by_name_and_ancestor:
            index = self._by_name_and_ancestor[name] = defaultdict(list)
            for path in self._by_name[name]:
                for ancestor in _folders_up_from(posixpath.dirname(path)):
                    index[ancestor].append(path)
        under = self._by_name_and_ancestor[name]
        nearest = next(ancestor for ancestor in _folders_up_from(folder) if ancestor in under)
        if len(under[nearest]) <= _MAX_NAMESAKES:
            return under[nearest]
        return list({posixpath.join(nearest, name)} & self._paths)


def blocks_loaded_as_files(python: str, blocks: Sequence[CodeBlock]) -> dict[str, CodeBlock]:
    """The C++ blocks of a reply, by the file name under which its Python block asks for them."""
    quoted = _source_names(_QUOTED_NAME.findall(python))
    captioned: dict[str, list[CodeBlock]] = defaultdict(list)
    for block in blocks:
        first_line = "".join(block.lines[:1])
        heading = first_line if first_line.startswith(("//", "/*")) else ""
        names = _source_names(_WORD.findall(heading)) or _source_names(_WORD.findall(block.caption))
        if len(names) == 1:
            captioned[names.pop()].append(block)
    if len(blocks) == len(quoted) == 1:
        return {quoted.pop(): blocks[0]}
    loaded = {name: found[0] for name, found in captioned.items() if len(found) == 1}
    included = {n for block in blocks for n in _source_names(_QUOTED_NAME.findall(block.code))}
    return {name: block for name, block in loaded.items() if name in quoted or name in included}


def _source_names(words: Iterable[str]) -> set[str]:
    names = {word.rstrip(".") for word in words if len(word) < 64 and _WORD.fullmatch(word)}
    return {name for name in names if file_type(name) in SOURCE_SUFFIXES - {".py"}}


def _folders_up_from(folder: str) -> Iterator[str]:
    while folder:
        yield folder
        folder = posixpath.dirname(folder)
    yield ""
