"""The C++ files that Python may find without spelling out their names.

It may list a folder, or put a name together from its own and from pieces of text.
"""

import ast
import posixpath
import re
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import islice

from .file_types import SOURCE_SUFFIXES, file_type
from .syntax import parsed

_SUFFIXES = SOURCE_SUFFIXES - {".py"}
_LISTS_ALL_BELOW = frozenset({"rglob", "walk"})
_LISTINGS = _LISTS_ALL_BELOW | {"glob", "iglob", "listdir", "scandir", "iterdir"}
_CLIMBS = re.compile(r"""\.\.[/"']|\.parents\[|\.parent\.parent|pardir|dirname\([\w.]*dirname\(""")
_WILDCARD = re.compile(r"[*?\[]")
_LETTERS = re.compile(r"[^\W\d_]+")
_MAX_PIECE_CHARACTERS = 200
_MAX_PATTERNS = 32
_LAST_LETTER = chr(sys.maxunicode)


class ComputedNames:
    def __init__(self, paths: Iterable[str]) -> None:
        self._names_in: dict[str, list[str]] = defaultdict(list)
        self._folders_in: dict[str, set[str]] = defaultdict(set)
        for path in sorted(path for path in paths if file_type(path) in _SUFFIXES):
            folder, name = posixpath.split(path)
            self._names_in[folder].append(name)
            while folder:
                folder, name = posixpath.split(folder)
                self._folders_in[folder].add(name)

    def of(self, path: str, code: str, known_names: Container[str]) -> list[str]:
        """A string that is one of `known_names` is a whole name, and so no sign of computing."""
        if not self._names_in or (module := parsed(code)) is None:
            return []
        home, own_stem = posixpath.split(posixpath.splitext(path)[0])
        strings, calls = _strings_and_calls(module)
        pieces = {part for text in strings for part in text.split("/")} - {""}
        partial = {piece for piece in pieces if piece not in known_names}
        lists, suffixes = bool(calls & _LISTINGS), _suffixes_among(partial)
        patterns = _patterns_among(partial)
        if not (lists or suffixes):
            return []

        def chosen_in(folder: str) -> Iterable[str]:
            names = self._names_in.get(folder, [])
            if not lists:
                spelled = _spelled(names, own_stem, partial | {posixpath.basename(home)} - {""})
                return (name for name in spelled if file_type(name) in suffixes)
            if patterns:
                return (name for name in names if any(fnmatchcase(name, p) for p in patterns))
            # It may list some folder of ROCm's, and name its own sources in full.
            return names if "load" in calls and (folder != home or partial == pieces) else ()

        has_wild_folder = any("*/" in text or text == "**" for text in strings)
        goes_down = calls & _LISTS_ALL_BELOW or (lists and has_wild_folder)
        named = pieces | {own_stem}
        folders, above = list(self._below(home, None if goes_down else named)), home
        while above and _CLIMBS.search(code):
            above = posixpath.dirname(above)
            folders += islice(self._below(above, named), 1, None)
        return [posixpath.join(f, name) for f in dict.fromkeys(folders) for name in chosen_in(f)]

    def _below(self, top: str, named: set[str] | None) -> Iterator[str]:
        """`top` first, then the folders under it. With `named`, only those of such names."""
        pending = [top]
        while pending:
            yield (folder := pending.pop())
            inside = self._folders_in.get(folder, set())
            names = inside if named is None else inside & named
            pending += (posixpath.join(folder, name) for name in sorted(names))


def _strings_and_calls(module: ast.Module) -> tuple[set[str], set[str]]:
    """The strings that could be part of a path, and the names of the functions that are called."""
    strings, calls = set(), set()
    for node in ast.walk(module):
        match node:
            case ast.Constant(str(text)) if len(text) < _MAX_PIECE_CHARACTERS and "\n" not in text:
                strings.add(text)
            case ast.Call(ast.Name(name) | ast.Attribute(_, name)):
                calls.add(name)
    return strings, calls


def _suffixes_among(pieces: set[str]) -> set[str]:
    endings = {piece.rpartition(".")[2] for piece in pieces if "." in piece}
    # After a piece that ends in a dot, as in f"op.{kind}", any other piece may follow.
    return {f".{ending}" for ending in endings | (pieces if "" in endings else set())} & _SUFFIXES


def _patterns_among(pieces: set[str]) -> list[str]:
    """Its own patterns for file names, and one for each suffix that it may test or append."""
    wild = {piece for piece in pieces if _WILDCARD.search(piece) and not piece.endswith(".")}
    own = sorted(piece for piece in wild if "." in piece)[:_MAX_PATTERNS]
    return own + [f"*{suffix}" for suffix in _suffixes_among(pieces - wild)]


def _spelled(names: list[str], own_stem: str, pieces: set[str]) -> Iterator[str]:
    """Those of the sorted `names` that are made of its own stem, its strings' words and numbers."""
    words = {word for piece in pieces for word in _LETTERS.findall(piece)}
    stems = {own_stem, *pieces}
    for start in sorted(stems | words):
        for name in names[bisect_left(names, start) : bisect_left(names, start + _LAST_LETTER)]:
            stem = posixpath.splitext(name)[0]
            added = _LETTERS.findall(stem.removeprefix(own_stem))
            if stem in stems or (added and words.issuperset(added)):
                yield name
