"""Reading a config, and the one way in which a validation error is worded."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from svmbench.config.schema import Config
from svmbench.errors import InputError, unknown

YAML_SUFFIXES = (".yaml", ".yml")


class _Loader(yaml.SafeLoader):
    """PyYAML would let the later of two equal keys win silently."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        lines: dict[str, int] = {}
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            line = key.start_mark.line + 1
            if key.value in lines:
                raise yaml.YAMLError(f"`{key.value}` is set on line {lines[key.value]} and again on line {line}.")
            lines[key.value] = line
        return node


def read_yaml(path: Path) -> Any:
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None


def parse_config(given: object, default_name: str | None = None) -> Config:
    """The config, or an InputError that names each key at fault. A key with no value counts as left out."""
    if not isinstance(given, Mapping):
        raise InputError("A config is a mapping of keys to values, such as `datasets: [iris]`.")
    defaults = {"name": default_name} if default_name else {}
    try:
        return Config.model_validate(defaults | {key: value for key, value in given.items() if value is not None})
    except ValidationError as error:
        raise InputError("\n".join(dict.fromkeys(_explain(error.errors())))) from None


def read_config(path: Path) -> Config:
    return parse_config(read_yaml(path), default_name=path.stem)


def _explain(errors: list[ErrorDetails]) -> Iterator[str]:
    for error in errors:
        path = [part for part in error["loc"] if isinstance(part, int) or part.isidentifier()]
        if error["type"] == "too_short" and error["input"]:
            continue  # a list whose entries were all refused, each with an error of its own
        if error["type"] == "extra_forbidden":
            key = path.pop() if path and path[-1] == error["loc"][-1] else error["loc"][-1]
            cause = str(_unknown_key(str(key), path))
        elif error["type"] == "value_error":
            cause = str(error["ctx"]["error"])
        elif error["type"] == "missing":
            cause = "This key is required."
        elif error["type"] == "too_short":
            cause = "The list is empty, and needs at least 1 item."
        else:
            cause = f"{error['msg']}, not {error['input']!r}."
        where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
        yield f"Config, at `{where}`: {cause}" if where else f"Config: {cause}"


def _unknown_key(key: str, path: list[int | str]) -> InputError:
    section: type[BaseModel] = Config
    for part in path:
        if isinstance(part, str):
            section = next(_sections_in(section.model_fields[part].annotation))
    if path and key in Config.model_fields:
        return InputError(f"`{key}` belongs at the top level.")
    if key.upper() in section.model_fields:
        return InputError(f"Unknown key {key!r}. Did you mean {key.upper()!r}?")
    return unknown("key", key, [*section.model_fields, *(() if path else ("nu",))])


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    for part in get_args(annotation):
        yield from _sections_in(part)
    if not get_args(annotation) and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
