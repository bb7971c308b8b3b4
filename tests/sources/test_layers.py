from datetime import date

import numpy as np
import pytest
import rioxarray  # noqa: F401

from wildfire_pipeline import WildfireError, read_modis, read_population
from wildfire_pipeline.config import LayerSource
from wildfire_pipeline.sources import modis, raster


@pytest.fixture
def genuine(data):
    return lambda pattern: next((data / "providers").glob(pattern))


def test_ndvi_scale_is_a_divisor(genuine):
    granule = read_modis(genuine("modis/MOD13A2*"))
    assert granule.ndvi.count() == 12026
    assert granule.ndvi[473, 74] == pytest.approx(0.7159)
    assert granule.rio.transform_bounds(4326)[1::2] == pytest.approx((20, 30))
    assert 0 < read_modis(genuine("modis/MOD13A2*"), good_only=True).ndvi.count() < 12026


def test_water_is_not_leaf_area(genuine):
    assert read_modis(genuine("modis/MCD15A2*")).lai.count() == 0


def test_land_cover_classes(genuine):
    classes = read_modis(genuine("modis/MCD12Q1*")).land_cover
    assert ((classes == 17).sum(), classes.isnull().sum()) == (5_233_324, 526_655)


def test_renamed_granule_is_known_by_its_metadata(genuine, tmp_path):
    (tmp_path / "green.hdf").write_bytes(genuine("modis/MOD13A2*").read_bytes())
    assert modis.survey(tmp_path / "green.hdf", LayerSource()).known_from == [date(2021, 9, 1)]


def test_appeears(genuine):
    leaves = read_modis(genuine("appeears/*LAI*"))
    assert leaves.lai.shape == (93, 14, 16)
    assert leaves.lai[0, 0, 0] == pytest.approx(1.0)
    assert leaves.rio.bounds()[0] == pytest.approx(-83.48, abs=0.01)
    assert (read_modis(genuine("appeears/*LULC*")).land_cover == 4).all()


@pytest.mark.parametrize(
    ("product", "start", "end"),
    [("MOD13A1", date(2021, 12, 19), date(2022, 1, 4)), ("MOD15A2H", date(2021, 12, 27), date(2022, 1, 1))],
)
def test_the_years_last_period(product, start, end):
    assert modis.period_end(product, start) == end


@pytest.mark.parametrize("pattern", ["modis/MOD13A2*", "copernicus_dem/*N00*", "worldpop/che*"])
def test_truncated_layer_is_named(genuine, tmp_path, pattern):
    path = tmp_path / genuine(pattern).name
    path.write_bytes(genuine(pattern).read_bytes()[: genuine(pattern).stat().st_size // 2])
    with pytest.raises(WildfireError, match=path.name):
        read_modis(path) if path.suffix == ".hdf" else raster.survey(path, LayerSource())


@pytest.mark.parametrize(("name", "people"), [("che*", 8.79e6), ("sle*", 8_731_140)])
def test_density_adds_up_to_the_countrys_people(genuine, name, people):
    density = read_population(genuine(f"worldpop/{name}"))
    assert (density * np.cos(np.radians(density.lat)) * (111.195 / 120) ** 2).sum() == pytest.approx(people, rel=0.005)


def test_population_of_unknown_units_is_refused(genuine, tmp_path):
    (tmp_path / "people.tif").write_bytes(genuine("worldpop/che*").read_bytes())
    with pytest.raises(WildfireError, match="per km² or per pixel"):
        read_population(tmp_path / "people.tif")
    assert read_population(tmp_path / "people.tif", units="density").sum() == pytest.approx(15_019_110, rel=1e-5)
