"""NASA's granule search and the archive behind it, with granules cut down to the world's box."""

import tempfile
from datetime import date, datetime, timedelta
from pathlib import Path

import netCDF4
import numpy as np

from tests.standins.server import Answer, as_json, now
from wildfire_pipeline.demo import files
from wildfire_pipeline.region import padded
from wildfire_pipeline.sources.base import HDF_LOCK

TOKEN = "dummy-earthdata-token-41bd"
# First day, days between periods, days in a period, and days from its end to its publication.
PRODUCTS = {
    "MCD12Q1": (date(2001, 1, 1), 366, 366, 320),
    "MOD13A1": (date(2000, 2, 18), 16, 16, 2),
    "MOD15A2H": (date(2000, 2, 18), 8, 8, 1),
    "MOD16A2": (date(2021, 1, 1), 8, 8, 10),
    "MOD16A2GF": (date(2000, 1, 1), 8, 8, 400),
    "VJ113A1": (date(2018, 1, 1), 8, 16, 5),
    "VJ115A2H": (date(2018, 1, 1), 8, 8, 4),
}


def write_viirs(path, box, layers):
    left, bottom, right, top = box.boundingbox
    with netCDF4.Dataset(path, "w") as file:
        structure = file.createGroup("HDFEOS INFORMATION").createVariable("StructMetadata.0", str)
        structure[...] = (
            f"GROUP=GridStructure\n\tXDim={box.width}\n\tYDim={box.height}\n\tUpperLeftPointMtrs=({left:f},{top:f})\n"
            f"\tLowerRightMtrs=({right:f},{bottom:f})\n\tProjection=HE5_GCTP_SNSOID\nEND_GROUP=GridStructure\n"
        )
        fields = file.createGroup("HDFEOS/GRIDS/VIIRS_Grid_Simulated/Data Fields")
        for name, size in zip("yx", box.shape, strict=True):
            fields.createDimension(name, size)
        for name, values in layers.items():
            layer = fields.createVariable(name, values.dtype, ("y", "x"))
            layer[:] = values
            layer.scale_factor = 0.0001
    return path


class Earthdata:
    # VIIRS sees GAIN * greenness + OFFSET.
    GAIN, OFFSET = 0.9, 0.1

    def __init__(self, world, url):
        self.world, self.url = world, url
        self.tiles = files.modis_tiles(padded(world.box, 0.25))
        # Terra gives no period that ends after this day.
        self.terra_ends = date(2027, 2, 15)
        # Pairs of a product and a period's first day: those held back, and those published a second time.
        self.withheld, self.reprocessed = set(), set()
        self.eula_accepted = True
        # Set it below the number of hits for a page that is cut short.
        self.page_limit = 2000

    def periods(self, product):
        first, every, length, delay = PRODUCTS[product]
        for year in range(first.year, now().year + 1):
            for start in (date(year, 1, 1) + timedelta(day) for day in range(0, 365, every)):
                end = start + timedelta(length)
                end = end if length == 16 else min(end, date(year + 1, 1, 1))
                flown = not product.startswith("MOD") or end <= self.terra_ends + timedelta(1)
                out = end + timedelta(delay) <= now().date() and (product, start) not in self.withheld
                if start >= first and flown and out:
                    yield start, end

    def answer(self, request):
        authorised = request.headers.get("authorization") == f"Bearer {TOKEN}"
        if request.path.startswith("search/"):
            return self._search(request) if authorised else as_json({"errors": ["Token does not exist"]}, 401)
        if not authorised:
            return Answer(b"<html>Earthdata Login</html>")
        if not self.eula_accepted:
            return as_json({"error_description": "EULA Acceptance Failure"}, 403)
        return Answer(self._granule(request.path.rpartition("/")[2]))

    def _search(self, request):
        product, size = request.query["short_name"][0], int(request.query["page_size"][0])
        version, suffix = ("002", "h5") if product.startswith("V") else ("061", "hdf")
        first, last = (date.fromisoformat(time[:10]) for time in request.query["temporal[]"][0].split(","))
        names = [
            f"{product}.A{start:%Y%j}.{tile}.{version}.{end + timedelta(later):%Y%j}000000.{suffix}"
            for start, end in self.periods(product)
            if end > first and start <= last and request.query["version"] == [version]
            for tile in self.tiles
            for later in [1, 9][: 1 + ((product, start) in self.reprocessed)]
        ]
        skipped = int(request.headers.get("cmr-search-after", 0))
        items = [
            {
                "meta": {"concept-id": f"G{number}-LPCLOUD", "provider-id": "LPCLOUD"},
                "umm": {
                    "RelatedUrls": [
                        {"Type": "GET DATA", "URL": f"{self.url}/lp-prod-protected/{product}.{version}/{name}"},
                        {"Type": "VIEW RELATED INFORMATION", "URL": f"{self.url}/{name}.cmr.xml"},
                    ]
                },
            }
            for number, name in enumerate(names[skipped:][: min(size, self.page_limit)])
        ]
        return as_json({"items": items}, **{"CMR-Hits": len(names), "CMR-Search-After": skipped + len(items)})

    def _layers(self, product, start, box, improved):
        lat, lon = files.centres(box)
        green = self.world.greenness(start, lat, lon) + 0.05 * improved
        green = self.GAIN * green + self.OFFSET if product.startswith("V") else green
        index, clear = np.rint(green * 1e4).astype("i2"), np.zeros(lat.shape, "u1")
        lai, fpar = np.rint(green * 60).astype("u1"), np.rint(green * 100).astype("u1")
        if product[3:5] == "13":
            prefix = "500 m 16 days" if product.startswith("V") else "500m 16 days"
            layers = {"EVI2": index // 3, "NDVI": index, "EVI": index // 2, "pixel reliability": clear.astype("i1")}
            return {f"{prefix} {name}": values for name, values in layers.items()}
        if product[3:5] == "15":
            suffix = "" if product.startswith("V") else "_500m"
            return {f"Lai{suffix}": lai, f"Fpar{suffix}": fpar, "FparLai_QC": clear}
        if product[3:5] == "16":
            return {"ET_500m": index // 30, "PET_500m": index // 15, "ET_QC_500m": clear}
        return {"LC_Type1": self.world.land_cover(start.year, lat, lon).astype("u1")}

    def _granule(self, name):
        product, stamp, tile, _, produced, _ = name.split(".")
        start, box = datetime.strptime(stamp, "A%Y%j").date(), self.tiles[tile]
        end = dict(self.periods(product))[start]
        layers = self._layers(product, start, box, improved=not produced.startswith(f"{end + timedelta(1):%Y%j}"))
        with HDF_LOCK, tempfile.TemporaryDirectory() as folder:
            if product.startswith("V"):
                return write_viirs(Path(folder, name), box, layers).read_bytes()
            return files.write_modis(Path(folder), product, start, tile, box, layers).read_bytes()
