"""The training steps of `wildfire run`. Each is launched only if it has something to do."""

from collections.abc import Callable

from wildfire_pipeline.errors import WildfireError
from wildfire_pipeline.product_settings import PATCH_FAMILIES
from wildfire_pipeline.products.champion import read_lineage
from wildfire_pipeline.products.occurrence_ensemble import training_of
from wildfire_pipeline.products.occurrence_scores import Scorer
from wildfire_pipeline.products.occurrence_succession import Succession
from wildfire_pipeline.publish.report import report_path
from wildfire_pipeline.region import Region
from wildfire_pipeline.samples.events import events_are_current
from wildfire_pipeline.samples.table import SampleTable
from wildfire_pipeline.samples.tensors import Tensors
from wildfire_pipeline.work import log


def train_occurrence(region: Region, launch: Callable[[str], None]) -> None:
    if not events_are_current(region):
        launch("fire_events")
    table, failures = SampleTable(region), []
    if table.pending():
        launch("occurrence_samples")
    succession = Succession(region, table)
    for family in succession.families:
        if training_of(region, family, table).is_current():
            continue
        try:
            if family in PATCH_FAMILIES and Tensors(table).pending():
                launch("occurrence_tensors")
            launch(f"occurrence_{family}")
        except Exception as error:
            failures.append(error)
            if len(succession.families) > 1 or read_lineage(succession.models).reigns:
                cause = error if isinstance(error, WildfireError) else repr(error)
                log.warning("%s: %s failed, and the rest goes on: %s", region.name, family, cause)
    if failures and not (succession.challenger or read_lineage(succession.models).reigns):
        raise failures[0]
    if not succession.is_current():
        launch("occurrence_champion")
    if not (Scorer(region).is_current() and report_path(region).exists()):
        launch("occurrence_scores")
