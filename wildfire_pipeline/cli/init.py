"""`wildfire init`: add a region to the settings, leaving the rest of the file as it is."""

import os
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import tomlkit

from wildfire_pipeline.cli.fire_box import narrow_to_fires
from wildfire_pipeline.cli.next_steps import print_next_steps
from wildfire_pipeline.config import config_path, parse_config, read_settings_text
from wildfire_pipeline.errors import BadFile, WildfireError
from wildfire_pipeline.region import load_region
from wildfire_pipeline.store import Store


def add_region(
    name: str, start: date, end: date | None, bbox: str | None, boundary: Path | None, fires: Sequence[Path] = ()
) -> None:
    if (bbox is None) == (boundary is None):
        raise WildfireError("Give either --bbox W,S,E,N or --boundary FILE.")
    path = config_path()
    text = read_settings_text(path) if path.exists() else 'store = "store"\n'
    if name in parse_config(text, path).settings.regions:
        raise BadFile(path, f'it already has a region "{name}". Edit it there, or choose another name.')
    place = (
        {"boundary": Path(os.path.relpath(boundary, path.parent)).as_posix()} if boundary else {"bbox": _box(str(bbox))}
    )
    settings: dict[str, Any] = {**place, "start": start} | ({"end": end} if end else {})

    def with_region() -> str:
        return f"{text.rstrip()}\n\n{tomlkit.dumps({'regions': {name: settings}})}"

    region = load_region(name, parse_config(with_region(), path))
    if start > region.last_day:
        raise WildfireError(f"--start {start} has not been observed yet. Choose a day some years back.")
    if fires:
        settings |= narrow_to_fires(region, fires)
        region = load_region(name, parse_config(with_region(), path))
    # Written out, so that a later change of boundary cannot shift the region's days.
    settings["utc_offset"] = region.utc_offset
    Store(path.resolve().parent).write(path.resolve().name, with_region().encode())
    cells = int(region.mask("cell").sum())
    print(f"Added {name} to {path}: {cells:,} cells of 0.2°, with days at UTC{region.utc_offset:+d}.")
    print_next_steps(region)


def _box(text: str) -> list[float]:
    try:
        west, south, east, north = map(float, text.replace("−", "-").split(","))
    except ValueError:
        raise WildfireError(f"--bbox needs four numbers, W,S,E,N, as in 21.5,36.4,24.1,38.4; not {text!r}.") from None
    return [west, south, east, north]
