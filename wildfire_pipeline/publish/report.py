"""A region's report: the newest map and the test scores, on one self-contained page."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from wildfire_pipeline.products.occurrence import read_scores
from wildfire_pipeline.publish.pictures import forecast_picture
from wildfire_pipeline.publish.rasters import credits, published_days, read_forecast
from wildfire_pipeline.region import Region

METRICS = {
    "average_precision": "Average precision",
    "roc_auc": "ROC AUC",
    "top_tenth_share": "Fires in top tenth",
    "brier": "Brier score",
    "mean_probability": "Mean chance",
}
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
)


def report_path(region: Region) -> Path:
    return region.store.path(f"reports/{region.name}/index.html")


def picture_path(region: Region) -> Path:
    return region.store.path(f"reports/{region.name}/occurrence.png")


def score_table(scores: dict[str, Any]) -> list[list[str]]:
    """A header, then a row for each model and baseline."""
    named = {**scores["models"], **{f"{name} (baseline)": row for name, row in scores["baselines"].items()}}
    rows = [
        [
            name,
            *(
                "" if row.get(metric) is None else f"{row[metric]:.{4 if metric == 'brier' else 3}f}"
                for metric in METRICS
            ),
        ]
        for name, row in named.items()
    ]
    return [["Forecast", *METRICS.values()], *rows]


def write_report(region: Region) -> None:
    days, scores = published_days(region), read_scores(region)
    forecast = read_forecast(region, days[-1]) if days else None
    picture = forecast_picture(region, forecast) if forecast else b""
    page = TEMPLATES.get_template("report.html").render(
        region=region,
        forecast=forecast,
        picture=base64.b64encode(picture).decode(),
        scores=scores,
        table=score_table(scores) if scores else [],
        credits=credits(region),
    )
    if picture:
        region.store.write_if_changed(f"reports/{region.name}/occurrence.png", picture)
    region.store.write_if_changed(f"reports/{region.name}/index.html", page.encode())
