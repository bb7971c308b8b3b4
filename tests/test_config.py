import json
from pathlib import Path

import pytest
import shapely

from wildfire_pipeline import WildfireError
from wildfire_pipeline.config import load_config, parse_config
from wildfire_pipeline.region import load_region

REGION = "[regions.a]\nbbox = [20, 38, 21, 39]\nstart = 2020-01-01\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (REGION + "utc_ofset = 2", "regions.a.*Did you mean `utc_offset`"),
        (REGION + "utc_offset = 5.5", "regions.a.utc_offset.*integer"),
        (REGION + "end = 2019-01-01", "before the start"),
        (REGION + 'products = ["smoke"]', 'no product "smoke"'),
        (REGION + 'models = { occurrence = "svm" }', 'no model "svm"'),
        (REGION + "validation_years = [2023]\ntest_years = [2022]", "must come before"),
        (REGION + 'sources = { weather = "none" }', "sources.weather.*required"),
        (REGION + 'sources = { terrain = "modis" }', "sources.terrain.*copernicus_dem"),
        (REGION + 'sources.vegetation = { provider = "raster", files = "a.tif" }', "`variable`.*ndvi"),
        (REGION + 'sources.fires.timezone = "India"', "no time zone"),
        (REGION.replace("2020-01-01", '"01/02/2020"'), "regions.a.start.*2020-01-31"),
        (REGION.replace("20, 38, 21", "179, 38, -179"), "cross 180"),
        (REGION.replace("regions.a", 'regions."../a"'), "cannot name a region"),
        (REGION + "end = ", "not valid TOML"),
    ],
)
def test_mistakes_name_the_file_field_and_cure(text, cause):
    with pytest.raises(WildfireError, match=f"wildfire.toml: .*{cause}"):
        parse_config(text, Path("wildfire.toml"))


def test_example_region(data, monkeypatch):
    monkeypatch.setenv("WILDFIRE_CONFIG", str(data / "minas-gerais" / "wildfire.toml"))
    region = load_region("minas-gerais", load_config())
    assert region.bounds == (-51.2, -23.0, -39.8, -14.2)
    assert (region.cell_share >= 0.5).sum() == pytest.approx(1258, abs=10)


def test_topojson_boundary_and_half_hour_offset(project, data):
    region = project.configure(
        bbox=None, utc_offset=None, boundary=str(data / "providers/boundaries/odisha.json")
    ).region
    assert (region.bounds, region.utc_offset) == ((81.2, 17.8, 87.6, 22.6), 6)


def test_boundary_across_180_is_refused(project):
    fiji = shapely.MultiPolygon([shapely.box(177, -18, 180, -16), shapely.box(-180, -18, -179, -16)])
    (project.folder / "fiji.geojson").write_text(json.dumps(shapely.geometry.mapping(fiji)))
    with pytest.raises(WildfireError, match=r"fiji\.geojson.*180°"):
        project.configure(bbox=None, boundary="fiji.geojson").region  # noqa: B018


def test_a_continent_is_refused(project):
    with pytest.raises(WildfireError, match="limit is 60,000"):
        project.configure(bbox=[-20, -35, 52, 38]).region  # noqa: B018
