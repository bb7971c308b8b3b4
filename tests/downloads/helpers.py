"""A project that downloads from the stand-ins, under a clock that the test moves."""

from datetime import UTC, date, datetime

import pytest
import time_machine

from tests.projects import BOX, Project
from tests.standins import Providers
from wildfire_pipeline.cube.builders import build_source
from wildfire_pipeline.variables import LAYER_SOURCES

NOW = datetime(2027, 1, 10, 9, tzinfo=UTC)
DEFAULT_SOURCES = {name: {} for name in ("weather", "fires", *LAYER_SOURCES) if name != "evapotranspiration"}


@pytest.fixture
def clock():
    with time_machine.travel(NOW, tick=False) as traveller:
        yield traveller


@pytest.fixture
def providers(monkeypatch, tmp_path, clock):
    for name in ("CDSAPI_RC", "NETRC"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    for name in ("CDSAPI_URL", "EARTHDATA_USERNAME", "EARTHDATA_PASSWORD"):
        monkeypatch.delenv(name, raising=False)
    with Providers(BOX) as running:
        for name, value in running.environment.items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.fixture
def downloading(providers, tmp_path):
    """Makes projects whose weather and fires are downloaded. Other sources are off until they are named."""

    def make(folder="project", sources=None, patience=None, **settings):
        (tmp_path / folder).mkdir(exist_ok=True)
        project = Project(tmp_path / folder)
        project.configure({"weather": {}, "fires": {}} | (sources or {}), **{"start": date(2026, 12, 20)} | settings)
        providers.point(project.config, **patience or {})
        return project

    return make


def build(project, source, days=None):
    return build_source(project.region, source, days)


def contents(project, source):
    group = project.cube[source]
    return {day: (group.status(day), group.content(day)) for day in group.days()}


def raw_files(project, folder=""):
    return sorted(path.name for path in (project.folder / "store/raw" / folder).rglob("*.*") if path.is_file())
