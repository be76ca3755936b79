"""The YAML files that users write: settings and submission.yaml."""

import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from .errors import UsageError
from .text import read_text

_MAX_BYTES = 4 << 20


class _Loader(yaml.BaseLoader):
    """Keeps every value as text, as YAML's guesses are traps: `010` is 8 and `1e-4` a string.

    It also refuses a repeated key, of which YAML would silently keep the last.
    """

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value!r} appears twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_mapping(path: Path, schema: int) -> dict[Any, Any]:
    """The keys of a YAML file, less its optional `schema`, which must be `schema`."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise UsageError(f"{path} is larger than {_MAX_BYTES >> 20} MiB; is it the right file?")
        content = yaml.load(read_text(path).replace("\N{NO-BREAK SPACE}", " "), _Loader)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Check the path.") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}," if error.problem_mark else ""
        raise UsageError(
            f"{path}{line} is not valid YAML: {error.problem}. "
            "Write one `key: value` a line, indented with spaces."
        ) from error
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"{path} is not YAML text. Save it as UTF-8.") from error
    if not content:
        return {}
    if not isinstance(content, dict):
        raise UsageError(f"{path} must hold `key: value` lines, with a space after each colon.")
    if str(found := content.pop("schema", None) or schema) != str(schema):
        raise UsageError(
            f"{path} has schema {found}, and this version reads schema {schema}. "
            "Upgrade kernelbench-amd."
        )
    return content


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    """A sentence that suggests the nearest choice, with a leading space, or nothing."""
    nearest = difflib.get_close_matches(str(word), list(choices), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""
