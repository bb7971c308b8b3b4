"""The Climate Data Store, serving ERA5-Land."""

import io
import math
import tempfile
import threading
import zipfile
import zlib
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from tests.standins.server import NOT_FOUND, Answer, as_json, now
from wildfire_pipeline.demo import files
from wildfire_pipeline.sources.base import HDF_LOCK

KEY = "dummy-cds-key-7f3a"
NAMES = {
    "2m_temperature": "t2m",
    "2m_dewpoint_temperature": "d2m",
    "skin_temperature": "skt",
    "10m_u_component_of_wind": "u10",
    "10m_v_component_of_wind": "v10",
    "volumetric_soil_water_layer_1": "swvl1",
    "total_precipitation": "tp",
    "surface_solar_radiation_downwards": "ssrd",
}
ACCUMULATED = ("tp", "ssrd")
PRELIMINARY_WARMTH = 0.5


def problem(status, title, detail=""):
    return as_json({"type": "about:blank", "title": title, "status": status, "detail": detail}, status)


@dataclass
class Job:
    inputs: dict
    status: str = "accepted"
    polls: int = 0
    reason: str = ""
    content: bytes = b""


class Cds:
    def __init__(self, world, url):
        self.world, self.url = world, url
        self.delay_days = 5
        # The last hour of the newest day.
        self.last_hour = 14
        # A month turns final this many days after its end, but not while it ends after `final_through`.
        self.final_after_days, self.final_through = 70, None
        self.licence_accepted = True
        self.cost_limit = 12_000
        # A job beyond this many in the queue is accepted and then rejected. 0 is a full queue.
        self.queue_limit = 2
        # While paused, no job leaves the queue.
        self.paused, self.polls_in_queue = False, 1
        self.zipped = True
        self.jobs, self.most_in_flight, self._lock = {}, 0, threading.Lock()

    @property
    def edge(self):
        return datetime.combine(now().date() - timedelta(self.delay_days), time(self.last_hour))

    def is_final(self, moment):
        end = (pd.Timestamp(moment) + pd.offsets.MonthEnd(0)).date()
        return end + timedelta(self.final_after_days) <= now().date() and end <= (self.final_through or end)

    def fields(self, times, latitude, longitude):
        """Hourly amounts, within one month."""
        fields = self.world.weather(times, latitude, longitude)
        fields["t2m"] += PRELIMINARY_WARMTH * (not self.is_final(times[-1]))
        sea = self.world.is_sea(latitude[:, None], longitude)
        return {name: np.where(sea, np.nan, values) for name, values in fields.items()}

    def answer(self, request):
        parts = request.path.split("/")
        if request.path == "api/catalogue/v1/messages":
            return as_json({"messages": []})
        if parts[0] == "results":
            return Answer(self.jobs[parts[1]].content)
        if request.headers.get("private-token") != KEY:
            return problem(401, "authentication required")
        with self._lock:
            if parts[3] == "processes":
                return self._submit(request.json()["inputs"]) if request.method == "POST" else as_json({"id": parts[4]})
            if parts[4] not in self.jobs:
                return problem(404, "job not found")
            return self._results(parts[4]) if parts[-1] == "results" else self._poll(parts[4], bool(request.query))

    def _link(self, name, rel):
        return [{"rel": rel, "href": f"{self.url}/api/retrieve/v1/jobs/{name}"}]

    def _submit(self, inputs):
        if not self.licence_accepted:
            page = f"{self.url}/datasets/reanalysis-era5-land?tab=download#manage-licences"
            return problem(403, "required licences not accepted", f"Please visit {page} to accept them.")
        cost = math.prod(len(inputs[key]) for key in ("variable", "day", "time"))
        if cost * (2 if inputs["data_format"] == "netcdf" else 1) > self.cost_limit:
            return problem(403, "cost limits exceeded", "Your request is too large, please reduce your selection.")
        in_flight = sum(job.status in ("accepted", "running") for job in self.jobs.values())
        self.most_in_flight = max(self.most_in_flight, in_flight + 1)
        name, job = f"job-{len(self.requests_made)}", Job(inputs)
        if in_flight >= self.queue_limit:
            job.status, job.reason = (
                "rejected",
                "Number of API queued requests for this dataset is temporarily limited.",
            )
        self.jobs[name] = job
        return as_json({"status": "accepted", "links": self._link(name, "monitor")}, 201)

    @property
    def requests_made(self):
        return [job.inputs for job in self.jobs.values()]

    def _poll(self, name, moves_on):
        job = self.jobs[name]
        if moves_on and not self.paused and job.status == "accepted":
            job.polls += 1
            job.status = "running" if job.polls >= self.polls_in_queue else "accepted"
        elif moves_on and not self.paused and job.status == "running":
            self._run(job)
        return as_json({"jobID": name, "status": job.status, "links": self._link(name, "self")})

    def _results(self, name):
        job = self.jobs[name]
        if job.status != "successful":
            return problem(400, f"The job has {'been rejected' if job.status == 'rejected' else 'failed'}", job.reason)
        if not job.content:
            return problem(404, "results expired")
        asset = {"href": f"{self.url}/results/{name}", "file:size": len(job.content), "type": "application/netcdf"}
        return as_json({"asset": {"value": asset}})

    def _run(self, job):
        inputs = job.inputs
        month = f"{inputs['year']}-{inputs['month']}"
        times = pd.DatetimeIndex([f"{month}-{day}T{hour}" for day in inputs["day"] for hour in inputs["time"]])
        times = times[times <= self.edge]
        if times.empty:
            job.status = "failed"
            job.reason = f"None of the data you have requested is available yet. The latest date is {self.edge}."
            return
        north, west, south, east = (round(edge * 10, 6) for edge in inputs["area"])
        latitude = np.arange(math.floor(north), math.ceil(south) - 1, -1) / 10
        longitude = np.arange(math.ceil(west), math.floor(east) + 1) / 10
        hours = pd.date_range(times[0].normalize() - pd.Timedelta("23h"), times[-1], freq="h")
        fields = self.fields(hours, latitude, longitude)
        fields |= {name: files.running_totals(fields[name], hours) for name in ACCUMULATED}
        asked = {NAMES[name]: fields[NAMES[name]][hours.get_indexer(times)] for name in inputs["variable"]}
        members = [{n: v for n, v in asked.items() if (n in ACCUMULATED) == kind} for kind in (False, True)]
        members = members if self.zipped and all(members) else [asked]
        version, archive = "0001" if self.is_final(times[-1]) else "0005", io.BytesIO()
        with HDF_LOCK, tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(archive, "w") as zipped:
            for number, member in enumerate(members):
                path = files.write_era5(Path(folder, f"data_{number}.nc"), times, latitude, longitude, member, version)
                job.content = path.read_bytes()
                zipped.writestr(path.name, job.content)
        job.status, job.content = "successful", archive.getvalue() if len(members) > 1 else job.content


class Arco:
    """ERA5-Land's Zarr stores, with chunks made when they are asked for."""

    GROUPS = {  # noqa: RUF012
        "005/sfc-soil-water": ["swvl1"],
        "007/sfc-2m-temperature": ["t2m", "d2m"],
        "008/sfc-wind": ["u10", "v10"],
        "009/sfc-pressure-precipitation": ["tp"],
        "010/sfc-radiation-heat": ["ssrd"],
        "043/sfc-skin-temperature": ["skt"],
    }
    FIRST_HOUR = pd.Timestamp("2015-01-01")
    LATITUDE, LONGITUDE = np.arange(-900, 901) / 10, np.arange(-1799, 1801) / 10

    def __init__(self, cds):
        self.cds = cds
        # Smaller than the real ones, in the same spirit: long in time, or wide in space.
        self.chunks = {"geo": (2400, 16, 16), "time": (6, 64, 64)}

    def answer(self, request):
        if request.headers.get("authorization") != f"Bearer {KEY}":
            return Answer(b"Unauthorized", 401)
        bucket, _, _, group, _, *key = request.path.split("/")
        kind, number = bucket.split("-")[2:]
        names, count = self.GROUPS[f"{number}/{group}"], (self.cds.edge - self.FIRST_HOUR) // pd.Timedelta("1h") + 1
        axes = {"time": np.arange(count), "latitude": self.LATITUDE, "longitude": self.LONGITUDE}
        if key == [".zmetadata"]:
            return as_json({"zarr_consolidated_format": 1, "metadata": self._metadata(names, axes, self.chunks[kind])})
        if key[0] in axes:
            return Answer(zlib.compress(axes[key[0]].tobytes(), 1))
        shape = self.chunks[kind]
        hours, lat, lon = (
            axis[int(index) * size :][:size]
            for axis, index, size in zip(axes.values(), key[1].split("."), shape, strict=True)
        )
        times = self.FIRST_HOUR + pd.to_timedelta(hours, unit="h")
        months = [times[times.month == month] for month in times.month.unique()]
        values = np.full(shape, np.nan, "<f4")
        values[: len(times), : len(lat), : len(lon)] = np.concatenate(
            [self.cds.fields(month, lat, lon)[key[0]] for month in months]
        )
        return NOT_FOUND if np.isnan(values).all() else Answer(zlib.compress(values.tobytes(), 1))

    def _metadata(self, names, axes, chunks):
        metadata = {".zgroup": {"zarr_format": 2}, ".zattrs": {}}
        common = {"zarr_format": 2, "order": "C", "filters": None, "compressor": {"id": "zlib", "level": 1}}
        for name, values in axes.items():
            size = {"shape": [len(values)], "chunks": [len(values)], "dtype": values.dtype.str, "fill_value": None}
            metadata[f"{name}/.zarray"], metadata[f"{name}/.zattrs"] = common | size, {"_ARRAY_DIMENSIONS": [name]}
        metadata["time/.zattrs"]["units"] = f"hours since {self.FIRST_HOUR}"
        for name in names:
            size = {"shape": list(map(len, axes.values())), "chunks": chunks, "dtype": "<f4", "fill_value": "NaN"}
            metadata[f"{name}/.zarray"] = common | size
            metadata[f"{name}/.zattrs"] = {"_ARRAY_DIMENSIONS": list(axes), "units": files.ERA5_UNITS[name]}
        return metadata
