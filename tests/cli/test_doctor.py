import shutil
from datetime import date

import pytest
from typer.testing import CliRunner

from tests.downloads.helpers import DEFAULT_SOURCES, clock, downloading, providers  # noqa: F401
from wildfire_pipeline.cli.main import app

# ruff: noqa: F811


def doctor(project, *options):
    result = CliRunner().invoke(app, ["doctor", *options], env={"WILDFIRE_CONFIG": str(project.config)})
    lines = [line.partition(": ") for line in result.output.splitlines()]
    assert isinstance(result.exception, SystemExit | None), result.exception
    return result.exit_code, {subject: finding for subject, _, finding in lines}


def test_offline_it_estimates_the_backfill_and_touches_nothing(downloading, providers):
    project = downloading(sources=DEFAULT_SOURCES, start=date(2021, 1, 2), end=date(2021, 2, 27))
    code, found = doctor(project)
    assert code == 0
    assert not providers.requests
    assert not list((project.folder / "store").glob("[cr]*"))
    project.build()
    fetched = {
        "weather": len(providers.cds.jobs),
        "fires": sum("/area/" in request.path for request in providers.requests),
        "vegetation": sum("lp-prod-protected/MOD1" in request.path for request in providers.requests),
    }
    for source, count in fetched.items():
        assert f"about {count} requests" in found[f"ok    here {source}"]
    assert {doctor(project)[1][f"ok    here {source}"] for source in fetched} == {"nothing to download"}


@pytest.mark.parametrize("route", ["era5_land", "era5_land_arco"])
def test_online_it_reads_an_answer_from_each_provider(downloading, providers, route):
    code, found = doctor(downloading(sources=DEFAULT_SOURCES | {"weather": route}), "--online")
    assert code == 0
    for name in ("ERA5-Land", "ECMWF open data", "FIRMS", "NASA Earthdata", "Copernicus DEM", "WorldPop"):
        assert f"ok    {name}" in found
    assert len(providers.requests) < 30


def test_every_fault_is_listed_with_its_cure(downloading, providers, monkeypatch):
    project = downloading(sources=DEFAULT_SOURCES | {"terrain": {"files": "dem/*.tif"}})
    monkeypatch.delenv("FIRMS_MAP_KEY")
    monkeypatch.setattr(shutil, "disk_usage", lambda path, real=shutil.disk_usage: real(path)._replace(free=1000))
    providers.cds.licence_accepted = False
    providers.fail("worldpop", "page")
    code, found = doctor(project, "--online")
    failed = {subject.removeprefix("FAIL  "): finding for subject, finding in found.items() if "FAIL" in subject}
    assert code == 1
    assert set(failed) == {"here fires", "here terrain", "store", "ERA5-Land", "FIRMS", "WorldPop"}
    assert "FIRMS_MAP_KEY" in failed["here fires"]
    assert "licence" in failed["ERA5-Land"]
