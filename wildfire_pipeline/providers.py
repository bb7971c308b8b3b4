"""The registry of data providers. A new one is a module in `sources/` and a line here."""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from wildfire_pipeline.errors import WildfireError


@dataclass(frozen=True)
class Provider:
    module: str
    sources: tuple[str, ...]
    description: str
    credit: str = ""


_LAND = ("land_cover", "vegetation", "evapotranspiration")

# The first provider of a source is its default.
PROVIDERS = {
    "era5_land": Provider(
        "era5",
        ("weather",),
        "Hourly ERA5-Land or ERA5 reanalysis",
        "Contains modified Copernicus Climate Change Service information (ERA5-Land or ERA5)",
    ),
    "stations": Provider("stations", ("weather",), "Hourly tables from weather stations"),
    "firms": Provider("points", ("fires",), "NASA FIRMS fire detections", "Fire detections: NASA FIRMS"),
    "points": Provider("points", ("fires",), "Any table or vector file of fire points"),
    "modis": Provider("modis", _LAND, "MODIS land products", "MODIS land products: NASA LP DAAC"),
    "copernicus_dem": Provider(
        "raster",
        ("terrain",),
        "Copernicus DEM tiles",
        "Copernicus DEM: © DLR e.V. 2010-2014 and © Airbus Defence and Space GmbH 2014-2018, "
        "provided under COPERNICUS by the European Union and ESA",
    ),
    "worldpop": Provider("worldpop", ("population",), "WorldPop 1 km rasters", "Population: WorldPop, CC BY 4.0"),
    "raster": Provider("raster", ("terrain", *_LAND, "population"), "Any raster that GDAL reads"),
}


def providers_of(source: str) -> list[str]:
    return [name for name, provider in PROVIDERS.items() if source in provider.sources]


def reader(provider: str) -> ModuleType:
    if provider not in PROVIDERS:
        raise WildfireError(f"There is no provider {provider!r}. Choose from {', '.join(PROVIDERS)}.")
    return import_module(f"wildfire_pipeline.sources.{PROVIDERS[provider].module}")
