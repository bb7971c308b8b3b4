"""A region's report: the newest map and the test scores, on one self-contained page."""

import base64
from pathlib import Path

import jinja2

from wildfire_pipeline.cube.builders import source_notes
from wildfire_pipeline.products.occurrence import read_scores
from wildfire_pipeline.publish import score_tables
from wildfire_pipeline.publish.charts import charts
from wildfire_pipeline.publish.pictures import forecast_picture
from wildfire_pipeline.publish.rasters import credits, published_days, read_forecast
from wildfire_pipeline.publish.score_tables import score_table
from wildfire_pipeline.publish.verification import read_verification
from wildfire_pipeline.region import Region

__all__ = ["picture_path", "report_path", "score_table", "write_report"]

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
)


def report_path(region: Region) -> Path:
    return region.store.path(f"reports/{region.name}/index.html")


def picture_path(region: Region) -> Path:
    return region.store.path(f"reports/{region.name}/occurrence.png")


def write_report(region: Region) -> None:
    days, scores = published_days(region), read_scores(region)
    forecast = read_forecast(region, days[-1]) if days else None
    picture = forecast_picture(region, forecast) if forecast else b""
    pictures = {"map": picture, **(charts(region, scores) if scores else {})}
    page = TEMPLATES.get_template("report.html").render(
        region=region,
        forecast=forecast,
        pictures={name: base64.b64encode(content).decode() for name, content in pictures.items()},
        scores=scores,
        tables=score_tables,
        verification=read_verification(region),
        notes=source_notes(region),
        credits=credits(region),
    )
    if picture:
        region.store.write_if_changed(f"reports/{region.name}/occurrence.png", picture)
    region.store.write_if_changed(f"reports/{region.name}/index.html", page.encode())
