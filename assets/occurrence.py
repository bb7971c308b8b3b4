"""The occurrence product: events, samples, models, scores, forecasts and their verification."""

from collections.abc import Iterator

import dagster as dg

from wildfire_pipeline.config import PRODUCT_MODELS, Config, RegionSettings
from wildfire_pipeline.days import DAY, describe_days
from wildfire_pipeline.product_settings import PATCH_FAMILIES

from .cubes import sources_in_use
from .occurrence_models import (
    CHAMPION,
    FAMILIES,
    families_of,
    needs_tensors,
    occurrence_champion,
    occurrence_model,
    occurrence_tensors,
)
from .partitions import Partitions, days_by_region, the_day_before
from .project import Project
from .reporting import DayReport, Metadata, completeness_check, picture, table

WARN = dg.AssetCheckSeverity.WARN


def training_assets(settings: RegionSettings) -> list[str]:
    """The region-partitioned assets that a training of the region runs, in order."""
    models = [f"occurrence_{family}" for family in families_of(settings)]
    tensors = ["occurrence_tensors"] * needs_tensors(settings)
    return ["fire_events", "occurrence_samples", *tensors, *models, CHAMPION, "occurrence_scores"] if models else []


def occurrence_assets(config: Config, partitions: Partitions) -> list[dg.AssetsDefinition]:
    models = [f"occurrence_{family}" for family in PRODUCT_MODELS["occurrence"]]
    by_region = {"group_name": "occurrence", **partitions.by_region}

    inputs = {family: ["occurrence_tensors"] for family in PATCH_FAMILIES} | {"ensemble": models[:-1]}

    def check(asset: str, name: str, description: str) -> list[dg.AssetCheckSpec]:
        return [dg.AssetCheckSpec(name, asset=asset, description=description)]

    return [
        dg.asset(
            deps=["fires_cube"],
            kinds={"parquet"},
            check_specs=check("fire_events", "has_events", "The region has at least one kept fire."),
            **by_region,
        )(fire_events),
        dg.asset(
            deps=[f"{source}_cube" for source in sources_in_use(config)],
            kinds={"parquet"},
            check_specs=check("occurrence_samples", "every_year_has_fires", "No year of the table is without fire."),
            **by_region,
        )(occurrence_samples),
        dg.asset(
            deps=["occurrence_samples"],
            kinds={"numpy"},
            check_specs=check("occurrence_tensors", "built", "The tensors were written."),
            **by_region,
        )(occurrence_tensors),
        *(
            dg.asset(
                name=f"occurrence_{family}",
                description=FAMILIES[family][0],
                # The table is named too, so that a run without the assets in between still keeps the order.
                deps=["occurrence_samples", *inputs.get(family, [])],
                kinds={FAMILIES[family][1]},
                pool=None if family == "ensemble" else "gpu",
                check_specs=check(f"occurrence_{family}", "trained", "It trained, and beats chance on validation."),
                **by_region,
            )(occurrence_model)
            for family in PRODUCT_MODELS["occurrence"]
        ),
        dg.asset(
            deps=models,
            kinds={"json"},
            check_specs=check(CHAMPION, "beats_chance", "It does so on validation."),
            **by_region,
        )(occurrence_champion),
        dg.asset(
            deps=[CHAMPION, "fire_events"],
            kinds={"json"},
            check_specs=check("occurrence_scores", "beats_climatology", "The champion's average precision is higher."),
            **by_region,
        )(occurrence_scores),
        dg.asset(
            deps=[CHAMPION, the_day_before("weather_cube"), the_day_before("fires_cube")],
            group_name="occurrence",
            kinds={"geotiff"},
            check_specs=[completeness_check("occurrence_forecast")],
            **partitions.by_region_and_day,
        )(occurrence_forecast),
        dg.asset(
            # Not the forecasts: a backfill would wait for ever for the days that their inputs do not give.
            deps=[CHAMPION, "fire_events"],
            kinds={"json"},
            check_specs=check("occurrence_verification", "skill_holds", "Recent forecasts keep up with climatology."),
            **by_region,
        )(occurrence_verification),
    ]


def fire_events(context: dg.AssetExecutionContext, project: Project) -> dg.MaterializeResult:
    """Fire events: detections in one cell, each at most six days after the one before."""
    from wildfire_pipeline.samples.events import build_events, events_key

    with project.region(context.partition_key) as region:
        events = build_events(region)
    yearly = events.groupby(events["first_day"].dt.year)["detections"].agg(["size", "sum"]).reset_index()
    return dg.MaterializeResult(
        metadata={
            "region": region.title,
            "dagster/row_count": len(events),
            "by_year": table([["year", "events", "detections"], *yearly.astype(str).to_numpy().tolist()]),
            "path": dg.MetadataValue.path(str(region.store.path(events_key(region)))),
        },
        check_results=[dg.AssetCheckResult(passed=not events.empty, severity=WARN)],
    )


def occurrence_samples(context: dg.AssetExecutionContext, project: Project) -> dg.MaterializeResult:
    """Named as-of features and labels: every fire, and a weighted sample of the other cells."""
    from wildfire_pipeline.samples.table import SampleTable

    with project.region(context.partition_key) as region:
        samples = SampleTable(region)
        written, yearly = samples.build(), samples.counts()
    rows = [[str(year), str(row.rows), str(row.fires), f"{row.rate:.2%}"] for year, row in yearly.iterrows()]
    return dg.MaterializeResult(
        metadata={
            "region": region.title,
            "dagster/row_count": sum(int(row[1]) for row in rows),
            "dates": describe_days(samples.stamps),
            "years_written": len(written),
            "by_year": table([["year", "rows", "with fire", "natural fire rate"], *rows]),
            "path": dg.MetadataValue.path(str(region.store.path(samples.folder))),
        },
        check_results=[dg.AssetCheckResult(passed=bool((yearly["fires"] > 0).all()), severity=WARN)],
    )


def occurrence_scores(context: dg.AssetExecutionContext, project: Project) -> dg.MaterializeResult:
    """Scores on every cell and day of the test years, beside the baselines and the published recipe."""
    from wildfire_pipeline.products.occurrence_scores import Scorer
    from wildfire_pipeline.publish.report import report_path, score_table, write_report

    with project.region(context.partition_key) as region:
        scores = Scorer(region).score()
        write_report(region)
    champion = scores["models"][scores["champion"]]["average_precision"] or 0.0
    climatology = scores["baselines"]["climatology"]["average_precision"] or 0.0
    return dg.MaterializeResult(
        metadata={
            "region": region.title,
            "average_precision": champion,
            "scores": table(score_table(scores)),
            "report": dg.MetadataValue.path(str(report_path(region))),
        },
        check_results=[dg.AssetCheckResult(passed=champion > climatology, severity=WARN)],
    )


def occurrence_forecast(context: dg.AssetExecutionContext, project: Project) -> Iterator[object]:
    """The probability of a fire detection in each 0.2° cell over the horizon, its danger class and its main driver."""
    from wildfire_pipeline.publish.pictures import forecast_picture
    from wildfire_pipeline.publish.rasters import forecast_key, publish_forecasts, read_forecast
    from wildfire_pipeline.publish.report import write_report

    report = DayReport(context)
    for name, days in days_by_region(context).items():
        with report.attempt(), project.region(name) as region:
            due = [day for day in days if region.settings.start < day <= region.last_day + DAY]
            current, written = publish_forecasts(region, due)
            details: Metadata = {"days_written": len(written)}
            if current and (newest := read_forecast(region, current[-1])):
                details |= newest.tags | {
                    "path": dg.MetadataValue.path(str(region.store.path(forecast_key(region, newest.day)))),
                    "preview": picture(forecast_picture(region, newest, dpi=70)),
                }
                write_report(region)
            report.add(region, days, current, sorted(set(due) - set(current)), details)
    yield from report.events()


def occurrence_verification(context: dg.AssetExecutionContext, project: Project) -> dg.MaterializeResult:
    """Published forecasts, scored as their fires come in. Those issued live are kept apart from hindcasts."""
    from wildfire_pipeline.publish.score_tables import verification_table
    from wildfire_pipeline.publish.verification import verification_key, verify_forecasts

    with project.region(context.partition_key) as region:
        verified = verify_forecasts(region)
    warning = verified["warning"]
    return dg.MaterializeResult(
        metadata={
            "region": region.title,
            "by_month": table(verification_table(verified)),
            "path": dg.MetadataValue.path(str(region.store.path(verification_key(region)))),
        },
        check_results=[
            dg.AssetCheckResult(
                passed=not warning,
                severity=WARN,
                description=warning,
                metadata={region.name: warning} if warning else {},
            )
        ],
    )
