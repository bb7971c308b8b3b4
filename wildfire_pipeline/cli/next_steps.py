"""What to do after `wildfire init`."""

from datetime import date

from wildfire_pipeline.days import DAY
from wildfire_pipeline.region import Region

# One year each to train, validate and test on.
FEWEST_YEARS = 3


def print_next_steps(region: Region) -> None:
    test_year = (region.last_day + DAY).year - 1
    latest_start = date(test_year - FEWEST_YEARS + 1, 1, 1)
    if region.settings.start > latest_start:
        print(
            f"Warning: starting on {region.settings.start} leaves too few years to train on. {test_year} is held out "
            f"for testing and {test_year - 1} for validation, so set start = {latest_start} or earlier."
        )
    print(
        "\nNext:\n"
        "  export CDSAPI_KEY=… EARTHDATA_TOKEN=… FIRMS_MAP_KEY=…\n"
        "  wildfire doctor --online   # checks the keys, and estimates the download\n"
        f"  wildfire run {region.name}   # builds the history, trains and forecasts\n"
        "  wildfire up   # refreshes every day from then on\n"
        f"To use files that you already have, list them under [regions.{region.name}.sources]."
    )
