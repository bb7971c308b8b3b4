"""The occurrence product's tensors, model families and champion."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import dagster as dg

from wildfire_pipeline.config import RegionSettings
from wildfire_pipeline.product_settings import PATCH_FAMILIES, families_to_train

from .executor import GpuExecutor
from .partitions import backfilled_assets
from .project import Project
from .reporting import Metadata

if TYPE_CHECKING:
    from wildfire_pipeline.region import Region

CHAMPION = "occurrence_champion"
# Each family's description, and the library that it is shown with.
FAMILIES = {
    "xgboost": ("Gradient-boosted trees on the sample table.", "xgboost"),
    "random_forest": ("A random forest on the sample table.", "scikitlearn"),
    "autoencoder": ("An MLP autoencoder of samples without fire; what it cannot rebuild is scored as fire.", "pytorch"),
    "regnetx": ("RegNetX-002 without its last stage, on patches.", "pytorch"),
    "attention_mlp": ("A gated MLP on patches.", "pytorch"),
    "convlstm": ("A ConvLSTM over each patch's days of weather, with a light convolutional head.", "pytorch"),
    "ensemble": ("A weighted mean of the other families' calibrated log-odds.", "python"),
}


def families_of(settings: RegionSettings) -> list[str]:
    return families_to_train(settings.models_of("occurrence")) if "occurrence" in settings.products else []


def needs_tensors(settings: RegionSettings) -> bool:
    return not set(PATCH_FAMILIES).isdisjoint(families_of(settings))


def _leads_to_champion(context: dg.AssetExecutionContext) -> bool:
    selected = backfilled_assets(context) or context.run.asset_selection
    return not selected or dg.AssetKey(CHAMPION) in selected


def _on_the_way(
    context: dg.AssetExecutionContext, region: "Region", listed: bool, work: Callable[[], tuple[Metadata, str | None]]
) -> dg.MaterializeResult:
    """Dagster stops all that follows a failed step. So on the way to the champion, a failure only fails the check.

    There, too, what the region's settings do not list is passed over. `work` gives metadata, and a doubt if it has one.
    """
    from wildfire_pipeline.products.champion import read_lineage
    from wildfire_pipeline.products.model_store import ModelStore

    if not _leads_to_champion(context):
        metadata, doubt = work()
    elif not listed:
        metadata, doubt = {"status": "not among this region's models: launch it alone to build it"}, None
    else:
        try:
            metadata, doubt = work()
        except Exception as error:
            if len(families_of(region.settings)) == 1 and not read_lineage(ModelStore(region)).reigns:
                raise  # Nothing else could serve.
            context.log.exception(f"{context.asset_key.to_user_string()} failed. The other families go on.")
            problem = {"status": "failed", "problem": str(error)}
            return dg.MaterializeResult(
                metadata=problem, check_results=[dg.AssetCheckResult(passed=False, metadata=problem)]
            )
    check = dg.AssetCheckResult(passed=not doubt, severity=dg.AssetCheckSeverity.WARN, description=doubt)
    return dg.MaterializeResult(metadata=metadata, check_results=[check])


def occurrence_tensors(context: dg.AssetExecutionContext, project: Project) -> dg.MaterializeResult:
    """The as-of arrays that patches are cut from, on their native grids and mapped into memory."""
    from wildfire_pipeline.samples.archive import Archive
    from wildfire_pipeline.samples.table import SampleTable
    from wildfire_pipeline.samples.tensors import Tensors

    def work() -> tuple[Metadata, None]:
        with project.region(context.partition_key) as region:
            tensors = Tensors(SampleTable(region))
            written, archive = tensors.build(), Archive(tensors.folders(tensors.table.stamps))
        return {
            "region": region.title,
            "years_written": len(written),
            "static": ", ".join(archive.layers),
            "dynamic": ", ".join(archive.index.weather),
            "megabytes": sum(path.stat().st_size for path in tensors.root.glob("*/*.npy")) >> 20,
            "path": dg.MetadataValue.path(str(tensors.root)),
        }, None

    with project.region(context.partition_key) as region:
        return _on_the_way(context, region, needs_tensors(region.settings), work)


def occurrence_model(
    context: dg.AssetExecutionContext, project: Project, gpu_executor: GpuExecutor
) -> dg.MaterializeResult:
    from wildfire_pipeline.products.occurrence_ensemble import training_of

    family = context.asset_key.to_user_string().removeprefix("occurrence_")

    def work() -> tuple[Metadata, str | None]:
        training = training_of(region, family, execute=partial(gpu_executor.run, context))
        card = training.train()
        metadata = {
            "region": region.title,
            "version": card.version,
            "validation_average_precision": card.validation_average_precision,
            "card": dg.MetadataValue.json(card.model_dump(mode="json")),
            "path": dg.MetadataValue.path(str(region.store.path(training.models.folder))),
        }
        return metadata, None if card.beats_chance else "No better than chance on validation."

    with project.region(context.partition_key) as region:
        return _on_the_way(context, region, family in families_of(region.settings), work)


def occurrence_champion(context: dg.AssetExecutionContext, project: Project) -> dg.MaterializeResult:
    """The model that serves: the best on validation, replaced only by one that is no worse on unseen days."""
    from wildfire_pipeline.products.occurrence_succession import Succession

    with project.region(context.partition_key) as region:
        succession = Succession(region)
        lineage = succession.choose()
        reign = lineage.reigns[-1]
        skilful = succession.models.card(reign.version).beats_chance
    facts: Metadata = {
        "champion": reign.version,
        "reason": reign.reason,
        "pinned": lineage.pinned,
        "verdict": lineage.verdict,
    }
    return dg.MaterializeResult(
        metadata={"region": region.title, **facts},
        check_results=[dg.AssetCheckResult(passed=skilful, severity=dg.AssetCheckSeverity.WARN)],
    )
