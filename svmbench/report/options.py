"""The report's settings: those of the run, or of another config, with the command line's on top."""

from pathlib import Path

from pydantic import ValidationError

from svmbench.config.loading import read_yaml
from svmbench.config.sections import PaperStyle, ReportSettings
from svmbench.errors import InputError, unknown
from svmbench.experiment.records.manifest import Manifest


def recorded_settings(manifest: Manifest) -> ReportSettings:
    return _checked(manifest.config.get("report") or {})


def chosen_settings(
    results: Path, config: Path | None, formats: list[str] | None, solvers: list[str] | None, paper: bool
) -> ReportSettings:
    recorded = recorded_settings(Manifest.read(results))
    settings = _checked(_report_section(config)) if config else recorded
    given = {"formats": formats, "solvers": solvers, "paper": paper and (settings.paper or PaperStyle())}
    return _checked(settings.model_dump() | {key: value for key, value in given.items() if value})


def _report_section(config: Path) -> object:
    """Only this section is checked, as the rest may name data and plugins that aren't on this machine."""
    content = read_yaml(config)
    if not isinstance(content, dict) or "report" not in content:
        raise InputError(f"{config} has no `report:` section.")
    return content["report"] or {}


def _checked(values: object) -> ReportSettings:
    try:
        return ReportSettings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        path = ["report", *(part for part in first["loc"] if isinstance(part, str))]
        if first["type"] == "extra_forbidden":
            section = PaperStyle if len(path) > 2 else ReportSettings
            raise unknown(f"key in `{'.'.join(path[:-1])}`:", path[-1], section.model_fields) from None
        raise InputError(f"`{'.'.join(path)}` can't be {first['input']!r}: {first['msg']}.") from None
