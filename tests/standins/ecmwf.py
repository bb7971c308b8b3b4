"""A mirror of ECMWF's open data."""

import json
import math
import re
from datetime import date, datetime, timedelta
from functools import lru_cache

import numpy as np
import pandas as pd

from tests.standins.server import NOT_FOUND, Answer, now
from wildfire_pipeline.region import padded
from wildfire_pipeline.sources.base import HDF_LOCK

ADDRESS = re.compile(r"(\d{8})/(\d\d)z/ifs/0p25/(oper|scda)/\1\d{6}-(\d+)h-\3-fc\.(index|grib2)")
# In the file's order. The unwanted ones keep the wanted ones apart.
PARAMETERS = [
    *[(name, None) for name in ("2t", "2d", "10u", "10v", "skt", "sp")],
    ("vsw", "2"),
    ("vsw", "1"),
    *[(name, None) for name in ("tp", "ssrd", "lsm")],
]
WORLD_NAMES = {"2t": "t2m", "2d": "d2m", "10u": "u10", "10v": "v10", "vsw": "swvl1"}


class Ecmwf:
    # What the model adds to the world's values, and the factor on its wind.
    OFFSETS = {"t2m": 2.0, "d2m": -1.0, "skt": 3.0, "swvl1": 0.05}  # noqa: RUF012
    WIND_FACTOR = 1.25
    # It also warms by this for each whole day ahead, so that a newer run differs from an older one.
    DRIFT = 0.25

    def __init__(self, world):
        self.world = world
        self.delay = timedelta(hours=7, minutes=34)
        # The dates of runs that never appear.
        self.absent_runs = set()
        # Real fields are global, and a thousand times the size.
        self.area = padded(world.box, 1.5)
        self._messages = lru_cache(64)(self._encode)
        self._run = lru_cache(4)(self._simulate)
        self._template = None

    def answer(self, request):
        if not (match := ADDRESS.fullmatch(request.path)):
            return NOT_FOUND
        start, step = datetime.strptime(match[1] + match[2], "%Y%m%d%H"), int(match[4])
        stream = "scda" if start.hour % 12 and start.date() < date(2026, 5, 12) else "oper"
        exists = stream == match[3] and step % (3 if step <= 144 else 6) == 0 and step <= 360
        if not exists or start + self.delay > now() or start.date() in self.absent_runs:
            return NOT_FOUND
        with HDF_LOCK:
            messages = self._messages(start, step)
        if match[5] == "index":
            offsets, lines = np.cumsum([0, *map(len, messages)]).tolist(), []
            for (name, level), message, offset in zip(PARAMETERS, messages, offsets, strict=False):
                where = {"levtype": "sol", "levelist": level} if level else {"levtype": "sfc"}
                entry = {"param": name, "step": str(step), "type": "fc", **where}
                lines.append(json.dumps(entry | {"_offset": offset, "_length": len(message)}))
            return Answer("\n".join(sorted(lines)).encode())
        content = b"".join(messages)
        first, last = map(int, re.findall(r"\d+", request.headers["range"]))
        return Answer(content[first : last + 1], 206, {"Content-Range": f"bytes {first}-{last}/{len(content)}"})

    def _axes(self):
        west, south, east, north = (4 * edge for edge in self.area)
        return np.arange(math.ceil(north), south - 1, -1) / 4, np.arange(math.floor(west), east + 1) / 4

    def _simulate(self, start):
        latitude, longitude = self._axes()
        fields = self.world.weather(pd.date_range(start, periods=361, freq="h"), latitude, longitude)
        for name, offset in self.OFFSETS.items():
            fields[name] += offset
        fields["t2m"] += self.DRIFT * (np.maximum(np.arange(361) - 1, 0) // 24)[:, None, None]
        for name in ("u10", "v10"):
            fields[name] *= self.WIND_FACTOR
        for name in ("tp", "ssrd"):
            fields[name] = fields[name].cumsum(0) - fields[name][0]
        land = ~self.world.is_sea(latitude[:, None], longitude)
        fields["swvl1"] *= land
        return fields | {"lsm": np.broadcast_to(land, fields["tp"].shape), "sp": fields["tp"] * 0 + 1e5}

    def _encode(self, start, step):
        import eccodes

        if self._template is None:
            latitude, longitude = self._axes()
            self._template = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
            grid = {"Ni": len(longitude), "Nj": len(latitude), "bitsPerValue": 24}
            for name, first, last in (("latitude", *latitude[[0, -1]]), ("longitude", *longitude[[0, -1]] % 360)):
                grid |= {f"{name}OfFirstGridPointInDegrees": first, f"{name}OfLastGridPointInDegrees": last}
            for key, value in (grid | {f"{axis}DirectionIncrementInDegrees": 0.25 for axis in "ij"}).items():
                eccodes.codes_set(self._template, key, value)
        messages = []
        for name, level in PARAMETERS:
            values = self._run(start)[WORLD_NAMES.get(name, name)][step] * (2.0 if level == "2" else 1.0)
            eccodes.codes_set(self._template, "bitsPerValue", 24)
            eccodes.codes_set_values(self._template, values.ravel())
            messages.append(eccodes.codes_get_message(self._template))
        return messages
