import numpy as np
import pytest

from tests.projects import BOX
from tests.standins.earthdata import write_viirs
from wildfire_pipeline.demo import files
from wildfire_pipeline.errors import BadFile
from wildfire_pipeline.sources.inspection import inspect_file
from wildfire_pipeline.sources.modis import read_modis

ROW = next(iter(files.modis_tiles(BOX).values()))[:1, :5]


def test_indices_use_viirss_own_reliability_and_fill(tmp_path):
    layers = {
        "500 m 16 days EVI2": np.full((1, 5), 1111, "i2"),
        "500 m 16 days EVI": np.full((1, 5), 2500, "i2"),
        "500 m 16 days NDVI": np.array([[5000, -3000, 1000, 5000, -15000]], "i2"),
        "500 m 16 days pixel reliability": np.array([[0, 3, 8, 9, 0]], "i1"),
    }
    path = write_viirs(tmp_path / "VJ113A1.A2027001.h19v05.002.2027020000000.h5", ROW, layers)
    found = read_modis(path, good_only=True)
    np.testing.assert_allclose(found["ndvi"][0], [0.5, -0.3, 0.1, np.nan, np.nan], atol=1e-6)
    assert found["evi"][0, 0] == pytest.approx(0.25)
    provider, survey = inspect_file(path)
    assert (provider, survey.kind, str(survey.known_from[0])) == ("modis", "VIIRS VJ113A1", "2027-01-24")


def test_leaf_area_reads_the_algorithm_from_the_low_bits(tmp_path):
    lai = np.array([[20, 20, 20, 254, 20]], "u1")
    layers = {"LaiStdDev": lai // 2, "Lai": lai, "Fpar": lai, "FparLai_QC": np.array([[0, 3, 4, 0, 0b10001000]], "u1")}
    path = write_viirs(tmp_path / "VJ115A2H.A2027001.h19v05.002.2027020000000.h5", ROW, layers)
    np.testing.assert_allclose(read_modis(path, good_only=True)["lai"][0], [2, 2, np.nan, np.nan, 2])


def test_a_genuine_granule_on_another_grid_is_refused_by_name(data):
    with pytest.raises(BadFile, match="VNP46A2 is not on the sinusoidal grid"):
        read_modis(next((data / "providers/viirs").glob("*.h5")))
