"""NASA FIRMS."""

from datetime import date, datetime, time, timedelta

from tests.standins.server import Answer, now

KEY = "dummyfirmskey9c1e"
# First and last day, and the satellites' names in the rows.
SOURCES = {
    "MODIS": (date(2000, 11, 1), date.max, ["Terra", "Aqua"]),
    "VIIRS_SNPP": (date(2012, 1, 20), date(2026, 11, 2), ["N"]),
    "VIIRS_NOAA20": (date(2018, 4, 1), date.max, ["N20"]),
    "VIIRS_NOAA21": (date(2023, 3, 1), date.max, ["N21"]),
}
HEADER = "latitude,longitude,{},scan,track,acq_date,acq_time,satellite,instrument,confidence,version,{},frp,daynight"
# Near-real-time positions are this far from the standard product's.
NRT_SHIFT = 0.001


class Firms:
    def __init__(self, world):
        self.world = world
        self.delay = timedelta(hours=3)
        # The standard product reaches the last month's end this long ago, unless `standard_through` says otherwise.
        self.standard_after_days, self.standard_through = 90, None
        # The UTC time after which no detection arrives.
        self.stopped_at = None
        self.exhausted = False

    @property
    def observed_until(self):
        return min(now() - self.delay, self.stopped_at or datetime.max)

    def ranges(self):
        month = (now().date() - timedelta(self.standard_after_days - 1)).replace(day=1)
        boundary, ranges = self.standard_through or month - timedelta(1), {}
        for name, (first, last, _) in SOURCES.items():
            last = min(last, self.observed_until.date())
            ranges[f"{name}_SP"] = first, min(boundary, last)
            ranges[f"{name}_NRT"] = max(boundary + timedelta(1), first), last
        return {name: span for name, span in ranges.items() if span[0] <= span[1]}

    def answer(self, request):
        _, service, _, key, *rest = request.path.split("/")
        if key != KEY:
            return Answer(b"Invalid MAP_KEY.", 400)
        if self.exhausted:
            return Answer(b"Exceeding allowed transaction limit.")
        if service == "data_availability":
            rows = [f"{name},{first},{last}" for name, (first, last) in self.ranges().items()]
            return Answer("\n".join(["data_id,min_date,max_date", *rows]).encode())
        product, box, count, *start = rest
        if not 1 <= int(count) <= 5:
            return Answer(b"Invalid day range. Expects [1..5].", 400)
        first = date.fromisoformat(start[0]) if start else now().date() - timedelta(int(count) - 1)
        modis, standard = product.startswith("MODIS"), product.endswith("_SP")
        header = HEADER.format(*(("brightness", "bright_t31") if modis else ("bright_ti4", "bright_ti5")))
        covered = self.ranges().get(product, (date.max, date.min))
        days = [day for n in range(int(count)) if covered[0] <= (day := first + timedelta(n)) <= covered[1]]
        rows = [row for day in days for row in self._rows(product, day, *map(float, box.split(",")))]
        return Answer("\n".join([header + ",type" * standard, *rows]).encode())

    def _rows(self, product, day, west, south, east, north):
        source, _, kind = product.rpartition("_")
        sensor, shift = "MODIS,80" if source == "MODIS" else "VIIRS,n", NRT_SHIFT * (kind == "NRT")
        fires = self.world.fires(day)
        # Reprocessing finds a fire that the first pass missed on every fifth day.
        for minute, lat, lon, fire_type in fires[kind == "NRT" and day.toordinal() % 5 == 0 :]:
            seen = datetime.combine(day, time()) + timedelta(minutes=minute)
            if seen < self.observed_until and west <= lon <= east and south <= lat <= north:
                for number, satellite in enumerate(SOURCES[source][2]):
                    place = f"{lat + shift + 0.0001 * number:.5f},{lon:.5f}"
                    row = f"{place},335,0.4,0.4,{day},{int(f'{seen:%H%M}')},{satellite},{sensor},simulated,298,5,D"
                    yield row + f",{fire_type}" * (kind == "SP")
