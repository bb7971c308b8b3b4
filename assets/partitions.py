"""Partitions by region, and by region and day."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any, Self

import dagster as dg

from wildfire_pipeline.config import Config
from wildfire_pipeline.days import DAY, spans

if TYPE_CHECKING:
    from wildfire_pipeline.region import Region

RANGE_START, RANGE_END = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"
# Starting a run costs about as much as recording this many days that need nothing.
DAYS_WORTH_A_RUN = 60


@dataclass
class Partitions:
    regions: dg.StaticPartitionsDefinition
    region_days: dg.MultiPartitionsDefinition

    @classmethod
    def of(cls, config: Config) -> Self:
        settings = config.settings.regions.values()
        ends = [region.end for region in settings if region.end]
        days = dg.DailyPartitionsDefinition(
            start_date=str(min((region.fires_start for region in settings), default=date.today())),
            # The day after a region's end can still be forecast, and this bound is exclusive.
            end_date=str(max(ends) + 2 * DAY) if ends and len(ends) == len(settings) else None,
            # East of Greenwich, today begins before it does in UTC.
            end_offset=2,
        )
        regions = dg.StaticPartitionsDefinition(sorted(config.settings.regions))
        return cls(regions, dg.MultiPartitionsDefinition({"date": days, "region": regions}))

    @property
    def by_region(self) -> dict[str, Any]:
        return {"partitions_def": self.regions, "backfill_policy": dg.BackfillPolicy.multi_run(1)}

    @property
    def by_region_and_day(self) -> dict[str, Any]:
        return {
            "partitions_def": self.region_days,
            "backfill_policy": dg.BackfillPolicy.single_run(),
            "output_required": False,
        }


def the_day_before(asset: str) -> dg.AssetDep:
    eve = dg.TimeWindowPartitionMapping(start_offset=-1, end_offset=-1, allow_nonexistent_upstream_partitions=True)
    mappings = {
        "date": dg.DimensionPartitionMapping("date", eve),
        "region": dg.DimensionPartitionMapping("region", dg.IdentityPartitionMapping()),
    }
    return dg.AssetDep(asset, partition_mapping=dg.MultiPartitionMapping(mappings))


def partition_key(region: str, day: date) -> dg.MultiPartitionKey:
    return dg.MultiPartitionKey({"date": str(day), "region": region})


def days_by_region(context: dg.AssetExecutionContext) -> dict[str, list[date]]:
    """Dagster may put several regions in one run, when a backfill has no more days than regions."""
    days = defaultdict(list)
    for key in sorted(context.partition_keys):
        day, region = key.split("|")
        days[region].append(date.fromisoformat(day))
    return days


def run_ranges(region: "Region", days: Iterable[date]) -> list[tuple[date, date]]:
    """Days ahead have no partition yet: the run that reaches today builds them."""
    return spans((min(day, region.today) for day in days), DAYS_WORTH_A_RUN)


def range_tags(region: str, first: date, last: date) -> dict[str, str]:
    return {RANGE_START: f"{first}|{region}", RANGE_END: f"{last}|{region}"}


def regions_of_run(run: dg.DagsterRun, config: Config) -> list[str]:
    keys = (run.tags.get(tag) or run.tags.get("dagster/partition", "") for tag in (RANGE_START, RANGE_END))
    first, last = (key.rpartition("|")[2] for key in keys)
    return [region for region in sorted(config.settings.regions) if first <= region <= last]


def backfilled_assets(context: dg.AssetExecutionContext) -> set[dg.AssetKey]:
    """All that the run's backfill builds, over all its runs. Empty outside a backfill."""
    backfill_id = context.run.tags.get("dagster/backfill")
    backfill = context.instance.get_backfill(backfill_id) if backfill_id else None
    return set(backfill.asset_selection or ()) if backfill else set()
