"""The occurrence product: events, samples, model, scores and forecasts."""

from collections.abc import Iterator

import dagster as dg

from wildfire_pipeline.config import PRODUCT_MODELS, Config
from wildfire_pipeline.days import DAY, describe_days

from .cubes import sources_in_use
from .partitions import Partitions, days_by_region, the_day_before
from .project import Project
from .reporting import DayReport, Metadata, completeness_check, picture, table

WARN = dg.AssetCheckSeverity.WARN


def occurrence_assets(config: Config, partitions: Partitions) -> list[dg.AssetsDefinition]:
    models = [f"occurrence_{family}" for family in PRODUCT_MODELS["occurrence"]]
    by_region = {"group_name": "occurrence", **partitions.by_region}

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
        *(
            dg.asset(
                name=model,
                deps=["occurrence_samples"],
                kinds={"xgboost"},
                check_specs=check(model, "beats_chance", "Validation average precision is above the fire rate."),
                **by_region,
            )(occurrence_model)
            for model in models
        ),
        dg.asset(
            deps=models,
            kinds={"json"},
            check_specs=check("occurrence_scores", "beats_climatology", "The champion's average precision is higher."),
            **by_region,
        )(occurrence_scores),
        dg.asset(
            deps=[*models, the_day_before("weather_cube"), the_day_before("fires_cube")],
            group_name="occurrence",
            kinds={"geotiff"},
            check_specs=[completeness_check("occurrence_forecast")],
            **partitions.by_region_and_day,
        )(occurrence_forecast),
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
    """Named as-of features and five-day labels: every fire, and a weighted sample of the other cells."""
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


def occurrence_model(context: dg.AssetExecutionContext, project: Project) -> dg.MaterializeResult:
    """A calibrated model, chosen on the validation years and then refitted."""
    from wildfire_pipeline.products.occurrence_model import Trainer, model_folder

    family = context.asset_key.to_user_string().removeprefix("occurrence_")
    with project.region(context.partition_key) as region:
        card = Trainer(region, family).train()
    skilful = card.validation_average_precision > card.validation_fire_rate
    return dg.MaterializeResult(
        metadata={
            "region": region.title,
            "validation_average_precision": card.validation_average_precision,
            "card": dg.MetadataValue.json(card.model_dump(mode="json")),
            "path": dg.MetadataValue.path(str(region.store.path(model_folder(region, family)))),
        },
        check_results=[dg.AssetCheckResult(passed=skilful, severity=WARN)],
    )


def occurrence_scores(context: dg.AssetExecutionContext, project: Project) -> dg.MaterializeResult:
    """Scores on every cell and day of the test years, beside climatology, persistence and the Nesterov index."""
    from wildfire_pipeline.products.occurrence import Scorer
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
    """The probability of a fire detection in each 0.2° cell from the day to four days later, as a GeoTIFF."""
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
    yield report.completeness()
