"""Reading a config, and the one way in which a validation error is worded."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from svmbench.config.schema import Config
from svmbench.data.catalogue import BUILT_IN
from svmbench.data.spec import DatasetSpec, local_path
from svmbench.errors import InputError, unknown

YAML_SUFFIXES = (".yaml", ".yml")

Model = TypeVar("Model", bound=BaseModel)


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


def read_config(path: Path) -> Config:
    return parse_config(read_yaml(path), default_name=path.stem)


def parse_config(given: object, default_name: str | None = None) -> Config:
    """A key with no value counts as left out."""
    if not isinstance(given, Mapping):
        raise InputError("A config is a mapping of keys to values, such as `datasets: [iris]`.")
    defaults = {"name": default_name} if default_name else {}
    return validated(Config, defaults | {key: value for key, value in given.items() if value is not None}, "Config")


def spec_from_options(location: str, assignments: Sequence[str] | None, **options: Any) -> DatasetSpec:
    """A dataset as a command's options give it. A list grows by repeating its key, and an option of None is unset."""
    built_in = location in BUILT_IN and not local_path(location).is_file()
    entry: dict[str, Any] = {"source" if built_in else "path": location}
    entry |= {key: value for key, value in options.items() if value is not None}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, as in --set header=false, not {assignment!r}.")
        field = DatasetSpec.model_fields.get(key)
        is_list = field and any(get_origin(part) is tuple for part in _parts_of(field.annotation))
        entry[key] = [*entry.get(key, ()), value] if is_list else value
    return validated(DatasetSpec, entry, "Options")


def validated(model: type[Model], values: object, where: str) -> Model:
    """The values as a `model`, or an InputError that names each key at fault. `where` says what holds them."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError("\n".join(dict.fromkeys(_explain(model, error.errors(), where)))) from None


def _explain(model: type[BaseModel], errors: list[ErrorDetails], where: str) -> Iterator[str]:
    for error in errors:
        path = [part for part in error["loc"] if isinstance(part, int) or part.isidentifier()]
        if error["type"] == "too_short" and error["input"]:
            continue  # a list whose entries were all refused, each with an error of its own
        if error["type"] == "extra_forbidden":
            key = path.pop() if path and path[-1] == error["loc"][-1] else error["loc"][-1]
            cause = str(_unknown_key(model, str(key), path))
        elif error["type"] == "value_error":
            cause = str(error["ctx"]["error"])
        elif error["type"] == "missing":
            cause = "This key is required."
        elif error["type"] == "too_short":
            cause = "The list is empty, and needs at least 1 item."
        else:
            cause = f"{error['msg']}, not {error['input']!r}."
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
        yield f"{where}, at `{place}`: {cause}" if place else f"{where}: {cause}"


def _unknown_key(model: type[BaseModel], key: str, path: list[int | str]) -> InputError:
    section = model
    for name in (part for part in path if isinstance(part, str)):
        parts = _parts_of(section.model_fields[name].annotation)
        section = next(part for part in parts if type(part) is type(BaseModel))
    if path and key in model.model_fields:
        return InputError(f"`{key}` belongs at the top level.")
    if key.upper() in section.model_fields:
        return InputError(f"Unknown key {key!r}. Did you mean {key.upper()!r}?")
    return unknown("key", key, [*section.model_fields, *(("nu",) if section is Config else ())])


def _parts_of(annotation: Any) -> Iterator[Any]:
    yield annotation
    for part in get_args(annotation):
        yield from _parts_of(part)
