"""Tells C++ code from its comments and literals. Every reader of C++ text starts here."""

import re

# Each alternative also matches when it is left open, so that no text is scanned twice.
_COMMENT_OR_LITERAL = re.compile(
    r"""(?P<comment>//(?>\\\n|[^\n])*+ | /\*.*?(?:\*/|(?P<open_comment>\Z)))
      | R"(?P<delimiter>[^\\()\s]{0,16})\(.*?(?:\)(?P=delimiter)"|\Z)
      | "(?>\\.|[^"\\\n])*+"?
      | '(?:\\.|[^'\\\n])'""",
    re.DOTALL | re.VERBOSE,
)
_MESSAGE_DIRECTIVE = re.compile(
    r"^([ \t]*+#[ \t]*+(?:error|warning|pragma))\b((?>\\\n|[^\n])*+)", re.MULTILINE
)


def without_comments(cpp: str) -> str:
    """Each comment becomes as many spaces, so the rest keeps its offsets and its meaning."""
    return _COMMENT_OR_LITERAL.sub(lambda m: " " * len(m[0]) if m["comment"] else m[0], cpp)


def masked_cpp(cpp: str) -> str:
    """With spaces for comments and literals, and all else at its offset."""
    return _COMMENT_OR_LITERAL.sub(lambda match: " " * len(match[0]), cpp)


def bare_cpp(cpp: str) -> str:
    """The code on its own lines, without comments, literals, or the words of an `#error`."""
    code = _COMMENT_OR_LITERAL.sub(lambda match: " " + "\n" * match[0].count("\n"), cpp)
    return _MESSAGE_DIRECTIVE.sub(lambda match: match[1] + "\n" * match[2].count("\n"), code)


def open_comment_offset(cpp: str) -> int | None:
    matches = _COMMENT_OR_LITERAL.finditer(cpp)
    return next((match.start() for match in matches if match["open_comment"] is not None), None)
