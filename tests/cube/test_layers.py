from datetime import date

import numpy as np
import pytest
import rasterio
from odc.geo.geobox import GeoBox

from tests.projects import NAME
from wildfire_pipeline import WildfireError, open_cube
from wildfire_pipeline.cube.land import land_cells
from wildfire_pipeline.demo import files

PLACES = {
    "north-east": (127.0, 56.0, 127.6, 56.4),
    "south-west": (-71.4, -37.4, -70.8, -37.0),
    "south-east": (148.0, -30.2, 148.6, -29.8),
    "north-west": (-120.2, 39.8, -119.6, 40.2),
    "across 0 and the equator": (-0.4, -0.2, 0.2, 0.2),
}


def layer(project, name):
    project.build(
        *(source for source in project.region.settings.sources.enabled() if source not in ("weather", "fires"))
    )
    return project.cube.earliest_layer(name)


@pytest.mark.parametrize("place", PLACES)
def test_every_source_lands_on_the_right_ground(project, place):
    box = west, south, _, _ = PLACES[place]

    def ground(lat, lon):
        return (lat - south) + 0.5 * (lon - west)

    sources = {"terrain": {"files": "h.tif"}, "vegetation": {"files": "modis/*"}, "population": {"files": "a_pd*"}}
    project.configure(sources, bbox=list(box), end=date(2020, 1, 1))
    project.write_weather("2020-01-01", "2020-01-02", box, t2m=lambda _, lat, lon: 273.15 + 10 * ground(lat, lon))
    project.write_raster("h.tif", lambda lat, lon: 1000 * ground(lat, lon), box, step=0.002)
    project.write_raster("a_pd_2019.tif", lambda lat, lon: 100 * ground(lat, lon) + 50, box, step=1 / 120)
    project.write_modis("MOD13A1", date(2019, 12, 3), box, ndvi=lambda lat, lon: 1e4 * ground(lat, lon))
    project.write_fires([("2020-01-01 12:00", south + 0.31, west + 0.11)])
    project.build()

    cube = open_cube(NAME, project.config).isel(time=0)
    expected = ground(cube.lat, cube.lon)
    for found in (cube.t2m_mean / 10, cube.elevation / 1000, cube.ndvi, (cube.population - 50) / 100):
        assert abs(found - expected).max(skipna=False) < 0.002, found.name
    assert cube.fire_count.sel(lat=south + 0.31, lon=west + 0.11, method="nearest") == 1


def test_weather_on_longitudes_to_360_across_zero(project):
    project.configure(bbox=[-0.4, 38, 0.4, 38.2], end=date(2020, 1, 1))
    path = project.write_weather(
        "2020-01-01",
        "2020-01-02",
        (0, 38, 359.9, 38.2),
        t2m=lambda _, lat, lon: 283.15 + 9 * np.sin(np.radians(lon * 30)),
    )
    project.build("weather")
    found = open_cube(NAME, path.parents[1], "weather").t2m_mean[0]
    assert abs(found - (10 + 9 * np.sin(np.radians(found.lon * 30)))).max(skipna=False) < 0.01


def test_slope_uses_true_metres(project):
    box = (20, 60, 20.4, 60.2)
    project.configure({"terrain": {"files": "h.tif"}}, bbox=list(box))
    project.write_raster("h.tif", lambda lat, lon: 0.1 * (lon - 19.9) * 111_195 * np.cos(np.radians(60.1)), box, 0.001)
    assert layer(project, "slope") == pytest.approx(np.degrees(np.arctan(0.1)), abs=0.03)
    assert layer(project, "aspect_sin") == pytest.approx(-1, abs=0.005)


def test_genuine_dem_on_a_coast(project, data):
    tile = data / "providers/copernicus_dem/Copernicus_DSM_COG_10_N00_00_E006_00_DEM.tif"
    project.configure({"terrain": {"files": str(tile)}}, bbox=[6.4, 0, 7.2, 0.6])
    elevation, (latitude, longitude) = layer(project, "elevation"), project.region.coordinates("pixel")
    row, column = np.unravel_index(np.nanargmax(elevation), elevation.shape)
    assert (latitude[row], longitude[column]) == pytest.approx((0.26917, 6.54167), abs=0.007)
    assert 1700 < elevation[row, column] < 1976.4
    assert np.isnan(elevation[:, longitude > 7.01]).all()


def test_genuine_counts_keep_their_people(project, data):
    counts = data / "providers/worldpop/sle_pop_2025_CN_1km_R2025A_UA_v1.tif"
    project.configure({"population": {"files": str(counts)}}, bbox=[-13.6, 6.6, -10, 10.2])
    density, (latitude, _) = layer(project, "population"), project.region.coordinates("pixel")
    km2 = (111.195 * 0.2 / 32) ** 2 * np.cos(np.radians(latitude))[:, None]
    assert np.nansum(density * km2) == pytest.approx(8_731_140, rel=0.001)


def test_genuine_granule_agrees_with_gdal(project, data):
    from wildfire_pipeline import read_modis

    path = next((data / "providers/modis").glob("MOD13A2*"))
    project.configure({"vegetation": {"files": str(path)}}, bbox=[-79, 25.8, -77, 27])
    expected = read_modis(path, good_only=True).ndvi.odc.reproject(project.region.grid("pixel"), resampling="bilinear")
    difference = np.abs(layer(project, "ndvi") - expected.values)
    assert np.isfinite(difference).sum() > 2000 and np.nanmedian(difference) < 0.002


def test_projected_raster(project):
    project.configure({"terrain": {"provider": "raster", "files": "utm.tif"}})
    box = GeoBox.from_geopolygon(project.region.grid("pixel").pad(20).extent, crs=32634, resolution=100)
    x, y = np.meshgrid(box.coordinates["x"].values, box.coordinates["y"].values)
    _, latitude = box.crs.transformer_to_crs(project.region.grid("pixel").crs)(x, y)
    files.write_geotiff(project.folder / "utm.tif", (1000 * (latitude - 37)).astype("int16"), box, nodata=-32768)
    expected = 1000 * (project.region.coordinates("pixel")[0][:, None] - 37)
    assert np.abs(layer(project, "elevation") - expected).max() < 1.5


def test_classes_are_never_averaged(project):
    project.configure({"land_cover": {"provider": "raster", "files": "cover.tif"}})
    project.write_raster("cover.tif", lambda lat, lon: np.where(np.sin(900 * lon) > 0.5, 16, 2), step=0.001, dtype="u1")
    assert set(np.unique(layer(project, "land_cover"))) <= {2, 16}


def test_composite_shows_only_once_it_is_known(project):
    project.configure({"vegetation": {"files": "modis/*"}}, end=date(2020, 1, 21))
    project.write_weather("2020-01-19", "2020-01-22")
    project.write_modis("MOD13A1", date(2019, 12, 19), ndvi=lambda lat, lon: 2500, reliability=lambda lat, lon: 0)
    project.write_modis(
        "MOD13A1", date(2020, 1, 1), ndvi=lambda lat, lon: 5000, reliability=lambda lat, lon: 3 * (lon > 20.5)
    )
    project.build("weather", "vegetation")
    ndvi = open_cube(NAME, project.config, "cell").ndvi.isel(lat=0)
    np.testing.assert_array_equal(ndvi[:2, [0, 3]], [[0.25, 0.25], [0.5, np.nan]])


def test_evapotranspiration_is_per_day(project):
    project.configure({"evapotranspiration": {"files": "modis/*"}})
    project.write_modis("MOD16A2", date(2019, 12, 27), et=lambda lat, lon: 100)
    assert layer(project, "et") == pytest.approx(2)


def test_a_box_keeps_its_islands_and_drops_open_sea(project):
    project.configure({"land_cover": {"provider": "raster", "files": "cover.tif"}})

    def coast(lat, lon):
        return np.where((lon < 20.15) | (np.hypot(lat - 38.5, lon - 20.7) < 0.015), 9, 17)

    project.write_raster("cover.tif", coast, dtype="uint8")
    project.build("land_cover")
    assert land_cells(project.cube).tolist() == [[True, False, False, True], *[[True, False, False, False]] * 2]


def test_wrong_layers_are_named(project):
    project.configure({"vegetation": {"provider": "raster", "files": "*.tif", "variable": "ndvi"}})
    path = project.write_raster("2019.tif", lambda lat, lon: 5000, dtype="int16")
    with pytest.raises(WildfireError, match=r"2019\.tif.*scale"):
        project.build("vegetation")
    assert project.cube["vegetation"].days() == []

    with rasterio.open(path, "r+") as file:
        file.scales = [1e-4]
    assert layer(project, "ndvi") == pytest.approx(0.5)

    project.write_raster("2020.tif", lambda lat, lon: 0.25)
    with pytest.raises(WildfireError, match="date_format"):
        project.build("vegetation")
    project.configure(
        {"vegetation": {"provider": "raster", "files": "*.tif", "variable": "ndvi", "date_format": "%Y.tif"}}
    )
    project.build("vegetation")
    assert project.cube["vegetation"].days() == [date(2020, 1, 1), date(2021, 1, 1)]
