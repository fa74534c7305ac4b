"""A DatasetSpec from the options of a command."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from svmbench.data.catalogue import BUILT_IN
from svmbench.data.spec import DatasetSpec, local_path
from svmbench.errors import InputError

LIST_SETTINGS = ("drop", "keep", "categorical", "missing", "positive", "drop_classes")


def spec_from_options(location: str, assignments: Sequence[str] | None, **options: Any) -> DatasetSpec:
    """`assignments` are KEY=VALUE, where a list grows by repeating its key; an option of None is unset."""
    built_in = location in BUILT_IN and not local_path(location).is_file()
    entry: dict[str, Any] = {"source" if built_in else "path": location}
    entry |= {key: value for key, value in options.items() if value is not None}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, as in --set header=false, not {assignment!r}.")
        entry[key] = [*entry.get(key, ()), value] if key in LIST_SETTINGS else value
    try:
        return DatasetSpec.model_validate(entry)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error")
        raise InputError(cause or f"`{first['loc'][0]}` cannot be {first['input']!r}: {first['msg']}.") from None
