"""MODIS and VIIRS through earthaccess, the DEM through pystac-client, and WorldPop."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
import shapely

from tests.downloads.helpers import build, contents, raw_files
from tests.projects import BOX
from wildfire_pipeline.cube.builders import build_source, days_to_build, expected_through, newest_built, source_notes
from wildfire_pipeline.days import DAY, FIRST_DAY
from wildfire_pipeline.demo import files
from wildfire_pipeline.downloads.modis import tiles_under
from wildfire_pipeline.downloads.worldpop import countries_near
from wildfire_pipeline.region import load_region

VEGETATION = {"vegetation": {}}
FOUR_TILES = [20.6, 38.8, 21.2, 39.2]


def greenness(providers, project, start):
    return providers.world.greenness(start, *files.centres(project.region.grid("pixel")))


def granules(providers):
    return [request.path for request in providers.requests if "lp-prod" in request.path]


def test_viirs_carries_on_adjusted_from_earlier_data_alone(downloading, providers, clock):
    providers.earthdata.terra_ends = date(2027, 1, 5)
    project = downloading(sources=VEGETATION)
    clock.move_to(datetime(2027, 1, 24, 9, tzinfo=UTC))
    build(project, "vegetation").raise_problems()
    vegetation, first = project.cube["vegetation"], date(2027, 1, 24)
    assert project.cube.layer_days("ndvi")[-2:] == [date(2027, 1, 7), first]
    truth = greenness(providers, project, date(2027, 1, 1))
    np.testing.assert_allclose(vegetation.field("ndvi", first), truth, atol=0.003)
    np.testing.assert_allclose(vegetation.field("evi", first), truth / 2, atol=0.003)
    np.testing.assert_allclose(vegetation.field("lai", date(2027, 1, 15)), 6 * truth, atol=0.08)
    assert len(source_notes(project.region)) == 1 + 2

    before = contents(project, "vegetation")
    clock.shift(40 * DAY)
    build(project, "vegetation").raise_problems()
    assert contents(project, "vegetation").items() > before.items()
    assert newest_built(project.region, "vegetation") >= expected_through(project.region, "vegetation")
    assert not days_to_build(project.region, "vegetation")
    assert len(granules(providers)) == len(set(granules(providers)))


def test_a_region_that_starts_after_terra_still_gets_its_adjustment(downloading, providers, clock):
    clock.move_to(datetime(2029, 3, 1, tzinfo=UTC))
    project = downloading(sources=VEGETATION, start=date(2029, 2, 20))
    build(project, "vegetation").raise_problems()
    found = project.cube["vegetation"].field("ndvi", date(2029, 2, 25))
    np.testing.assert_allclose(found, greenness(providers, project, date(2029, 2, 2)), atol=0.003)


def test_a_late_composite_displaces_its_stand_in(downloading, providers, clock):
    providers.earthdata.withheld.add(("MOD13A1", date(2026, 12, 19)))
    project = downloading(sources=VEGETATION)
    build(project, "vegetation").raise_problems()
    assert not days_to_build(project.region, "vegetation")
    clock.shift(DAY)
    build(project, "vegetation").raise_problems()
    assert project.cube.layer_days("ndvi")[-1] == date(2027, 1, 11)
    providers.earthdata.withheld.clear()
    providers.earthdata.reprocessed.add(("MOD13A1", date(2026, 12, 3)))
    clock.shift(14 * DAY)
    build(project, "vegetation").raise_problems()
    clean = downloading("clean", sources=VEGETATION)
    build(clean, "vegetation").raise_problems()
    assert contents(project, "vegetation") == contents(clean, "vegetation")
    found = project.cube["vegetation"].field("ndvi", date(2026, 12, 22))
    np.testing.assert_allclose(found, greenness(providers, project, date(2026, 12, 3)) + 0.05, atol=0.003)


def test_gap_filled_evapotranspiration_stands_in_for_history(downloading, providers):
    project = downloading(sources={"evapotranspiration": {}}, start=date(2021, 1, 1), end=date(2021, 2, 1))
    build(project, "evapotranspiration").raise_problems()
    names = [name.split(".")[:2] for name in raw_files(project, "modis") if name.endswith(".hdf")]
    assert {(product, stamp[1:5]) for product, stamp in names} == {("MOD16A2GF", "2020"), ("MOD16A2", "2021")}
    assert "MOD16A2GF stands in" in source_notes(project.region)[-1]
    assert not days_to_build(project.region, "evapotranspiration")


@pytest.mark.parametrize("how", ["stall", "page", 404])
def test_one_bad_granule_costs_only_its_own_layer(downloading, providers, how):
    project = downloading(sources=VEGETATION, patience={"timeout_seconds": 1, "tries": 2})
    providers.fail("earthdata", how, "MOD13A1.A2026337")
    outcome = build(project, "vegetation")
    assert outcome.problems
    assert not [name for name in raw_files(project) if "MOD13A1.A2026337" in name]
    assert date(2027, 1, 7) in outcome.built
    assert date(2026, 12, 22) in days_to_build(project.region, "vegetation")
    providers.heal()
    assert build(project, "vegetation").written == [date(2026, 12, 22)]
    assert not days_to_build(project.region, "vegetation")


def test_a_search_that_is_cut_short_is_an_error(downloading, providers):
    providers.earthdata.page_limit = 5
    outcome = build(downloading(sources=VEGETATION), "vegetation")
    assert not outcome.built
    assert "listed 5 of the" in outcome.problems[0]


def test_unaccepted_terms_stop_the_first_download(downloading, providers):
    providers.earthdata.eula_accepted = False
    (problem,) = build(downloading(sources=VEGETATION), "vegetation").problems
    assert "unaccepted_eulas" in problem
    assert len(granules(providers)) == 1


def test_regions_share_granules(downloading, providers):
    project = downloading(sources={"land_cover": {}})
    build(project, "land_cover").raise_problems()
    other = downloading("other", sources={"land_cover": {}}, bbox=[20.2, 38.2, 20.6, 38.4])
    other.config.write_text(f'store = "../project/store"\n{other.config.read_text()}'.replace("here", "there"))

    assert build_source(load_region("there", other.config), "land_cover").built
    assert len(granules(providers)) == 1


@pytest.mark.parametrize("box", [BOX, (119.6, 48.8, 135, 57.2), (-51.2, -23, -39.8, -14.2), (-1, -1, 1, 1)])
def test_tiles_under_a_box(box):
    latitude, longitude = np.meshgrid(*(np.linspace(box[i] + 1e-6, box[i + 2] - 1e-6, 200) for i in (1, 0)))
    h, v = (longitude * np.cos(np.radians(latitude)) + 180) // 10, (90 - latitude) // 10
    assert tiles_under(box) == {f"h{a:02.0f}v{b:02.0f}" for a, b in zip(h.ravel(), v.ravel(), strict=True)}


def test_the_ocean_is_at_height_zero_and_a_hole_in_the_catalogue_is_not_ocean(downloading, providers):
    providers.dem.ocean.add((20, 39))
    providers.dem.uncatalogued.add((21, 38))
    project = downloading(sources={"terrain": {}}, bbox=FOUR_TILES)
    assert not build(project, "terrain").problems
    elevation = project.cube["terrain"].field("elevation", FIRST_DAY)
    truth = providers.world.elevation(*files.centres(project.region.grid("pixel")))
    assert (elevation[:30, :60] == 0).all()
    np.testing.assert_allclose(elevation[34:], truth[34:], atol=2)
    assert not days_to_build(project.region, "terrain")


@pytest.mark.parametrize("status", [502, 404])
def test_a_mosaic_with_a_failing_tile_is_not_built(downloading, providers, status):
    project = downloading(sources={"terrain": {}}, bbox=FOUR_TILES)
    providers.fail("dem", status, "N39_00_E020")
    outcome = build(project, "terrain")
    assert not outcome.built
    assert str(status) in outcome.problems[0]
    providers.heal()
    providers.requests.clear()
    assert build(project, "terrain").built == [FIRST_DAY]
    assert len(providers.requests) == 1


@pytest.mark.parametrize(
    ("box", "countries"),
    [
        ((81.4, 17.8, 87.5, 22.6), {"IND"}),
        ((126, 49, 129, 51), {"RUS", "CHN"}),
        ((55.2, -21.4, 55.8, -20.8), {"REU"}),
        ((-40, 20, -39, 21), set()),
    ],
)
def test_countries_are_found_from_the_boundary(box, countries):
    assert set(countries_near(shapely.box(*box))) == countries


def test_population_sums_countries_and_never_leaves_one_out(downloading, providers, clock):
    project = downloading(sources={"population": {}}, bbox=[20.2, 38.4, 20.8, 39], start=date(2026, 6, 1))
    assert set(countries_near(project.region.boundary)) == {"ALB", "GRC"}
    providers.worldpop.shares = {"ALB": 0.25, "GRC": 0.75}
    providers.fail("worldpop", 404, "2026/GRC")
    assert build(project, "population").built == [date(2026, 1, 1)]
    assert not days_to_build(project.region, "population")
    providers.heal()
    clock.shift(timedelta(days=8))
    assert build(project, "population").written == [date(2027, 1, 1)]
    latitude, longitude = files.centres(project.region.grid("pixel"))
    truth = providers.world.people(2026, latitude, longitude) / (0.9266**2 * np.cos(np.radians(latitude)))
    found = project.cube["population"].field("population", date(2027, 1, 1))
    np.testing.assert_allclose(found[30:], truth[30:], rtol=0.02)
    assert not any("range" in request.headers for request in providers.requests)


def test_a_neighbour_without_files_is_harmless_but_no_file_at_all_is_not(downloading, providers, clock):
    project = downloading(sources={"population": {}}, bbox=[20.2, 38.4, 20.8, 39])
    providers.worldpop.shares = {}
    assert "ALB, GRC" in build(project, "population").problems[0]
    providers.worldpop.shares = {"GRC": 1}
    outcome = build(project, "population")
    assert (len(outcome.built), outcome.problems) == (2, [])
    clock.shift(30 * DAY)
    assert not days_to_build(project.region, "population")
