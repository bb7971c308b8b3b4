"""`wildfire inspect`: what the readers make of each file."""

import json
from pathlib import Path

from wildfire_pipeline.days import FIRST_DAY
from wildfire_pipeline.errors import BadFile
from wildfire_pipeline.region import describe_bounds
from wildfire_pipeline.sources.inspection import inspect_file


def inspect_files(paths: list[Path], as_json: bool) -> bool:
    """Returns whether every file can be used."""
    reports = [_report(path) for path in paths]
    print(json.dumps(reports, indent=2) if as_json else "\n".join(map(_as_text, reports)))
    return all(report["usable"] for report in reports)


def _report(path: Path) -> dict:
    try:
        provider, survey = inspect_file(path)
    except BadFile as error:
        return {"file": str(path), "usable": False, "problem": error.problem}
    facts = survey.model_dump(mode="json", exclude={"identity", "details", "known_from"}, exclude_none=True)
    if dated := [day for day in survey.known_from if day > FIRST_DAY]:
        facts["known_from"] = str(min(dated))
    return {"file": str(path), "usable": True, "provider": provider, **facts, **survey.details}


def _as_text(report: dict) -> str:
    if not report["usable"]:
        return f"{report['file']}: cannot be used: {report['problem']}"
    facts = {name: value for name, value in report.items() if name not in ("file", "usable", "kind")}
    facts["variables"] = ", ".join(facts["variables"])
    if "bounds" in facts:
        facts["bounds"] = describe_bounds(facts["bounds"])
    lines = [f"  {name.replace('_', ' ')}: {value}" for name, value in facts.items() if value not in (None, "")]
    return "\n".join([f"{report['file']}: {report['kind']}", *lines])
