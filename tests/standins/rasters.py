"""The Copernicus DEM with its STAC catalogue, and WorldPop."""

import math
import re
import tempfile
from pathlib import Path

import numpy as np
import shapely
from odc.geo.geobox import GeoBox

from tests.standins.server import NOT_FOUND, Answer, as_json
from wildfire_pipeline.demo import files
from wildfire_pipeline.downloads.worldpop import countries_near
from wildfire_pipeline.region import padded


def geotiff(values, box, nodata=None):
    with tempfile.TemporaryDirectory() as folder:
        return files.write_geotiff(Path(folder, "a.tif"), values.astype("f4"), box, nodata).read_bytes()


class Dem:
    def __init__(self, world, url):
        self.world, self.url = world, url
        # South-west corners, as (lon, lat): tiles that do not exist, and tiles that only the catalogue lacks.
        self.ocean, self.uncatalogued = set(), set()

    def _tiles(self, bounds):
        west, south, east, north = bounds
        corners = [
            (lon, lat)
            for lon in range(math.floor(west), math.floor(east) + 1)
            for lat in range(math.floor(south), math.floor(north) + 1)
        ]
        return {files.dem_tile(*corner)[0][:-4]: corner for corner in corners if corner not in self.ocean}

    def answer(self, request):
        tiles = self._tiles(padded(self.world.box, 1))
        if request.path == "stac":
            classes = [f"https://api.stacspec.org/v1.0.0/{name}" for name in ("core", "item-search")]
            search = {"rel": "search", "type": "application/geo+json", "href": f"{self.url}/search", "method": "POST"}
            catalogue = {"type": "Catalog", "id": "stand-in", "description": "Simulated", "stac_version": "1.0.0"}
            return as_json(catalogue | {"conformsTo": classes, "links": [search]})
        if request.path == "search":
            return self._search(request.json())
        if request.path == "bucket/tileList.txt":
            return Answer("\r\n".join(tiles).encode())
        if (corner := tiles.get(request.path.split("/")[1])) is None:
            return NOT_FOUND
        box = files.dem_tile(*corner)[1].zoom_out(4)
        return Answer(geotiff(self.world.elevation(*files.centres(box)), box))

    def _search(self, asked):
        """Three items a page."""
        names = [name for name, corner in self._tiles(asked["bbox"]).items() if corner not in self.uncatalogued]
        skipped = asked.get("next", 0)
        features = [
            {"type": "Feature", "id": name, "assets": {"data": {"href": f"s3://copernicus-dem-90m/{name}/{name}.tif"}}}
            for name in names[skipped:][:3]
        ]
        link = {"rel": "next", "href": f"{self.url}/search", "method": "POST", "body": asked | {"next": skipped + 3}}
        return as_json(
            {"type": "FeatureCollection", "features": features, "links": [link] * (skipped + 3 < len(names))}
        )


class WorldPop:
    """It ignores `Range`, as the real one does."""

    def __init__(self, world):
        self.world = world
        # Each mapped country's share of the people. All others give 404.
        self.shares = dict.fromkeys(list(countries_near(shapely.box(*world.box)))[:1], 1.0)
        self.last_year = 2030

    def answer(self, request):
        folder = r"Population/Global_2015_2030/R2025A/(\d{4})/([A-Z]{3})/v1/1km_ua/constrained"
        match = re.fullmatch(rf"{folder}/[a-z]{{3}}_pop_\1_CN_1km_R2025A_UA_v1\.tif", request.path)
        if not match or match[2] not in self.shares or not 2015 <= int(match[1]) <= self.last_year:
            return NOT_FOUND
        box = GeoBox.from_bbox(padded(self.world.box, 0.3), "EPSG:4326", resolution=1 / 120)
        people = self.shares[match[2]] * self.world.people(int(match[1]), *files.centres(box))
        return Answer(geotiff(np.where(people > 0, people, -99999), box, -99999), headers={"Accept-Ranges": "bytes"})
