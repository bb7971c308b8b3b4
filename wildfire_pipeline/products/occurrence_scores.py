"""Scores on every cell and labelled day of the test years, by fits that never saw them."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from wildfire_pipeline.errors import WildfireError
from wildfire_pipeline.evaluation.baselines import BASELINE_FEATURES, PROBABILITY_BASELINES, baselines
from wildfire_pipeline.evaluation.bootstrap import score_with_intervals
from wildfire_pipeline.evaluation.confusion import Thresholds, balanced_f1, confusion_scores, near_fires
from wildfire_pipeline.evaluation.metrics import Scores, average_precision, reliability
from wildfire_pipeline.executor.jobs import array_bytes
from wildfire_pipeline.models.boosted import BoostedTrees
from wildfire_pipeline.product_settings import OCCURRENCE_FAMILIES
from wildfire_pipeline.products.champion import serving
from wildfire_pipeline.products.model_store import PUBLISHED_RECIPE, ModelCard, ModelStore
from wildfire_pipeline.products.occurrence import read_scores, scores_key
from wildfire_pipeline.products.occurrence_ensemble import training_of
from wildfire_pipeline.products.occurrence_maps import Maps, stacked
from wildfire_pipeline.products.occurrence_weather import weather_before_fires
from wildfire_pipeline.region import Region
from wildfire_pipeline.samples.events import LONGEST_PAUSE, build_events
from wildfire_pipeline.samples.labels import labels_of
from wildfire_pipeline.samples.table import SampleTable, meaning
from wildfire_pipeline.store import digest
from wildfire_pipeline.work import Progress, log


def comparison_key(region: Region) -> str:
    """Grids of the test day with most fires: its labels, then the forecasts that the scores' `comparison` names."""
    return f"reports/{region.name}/occurrence-comparison.npy"


class Scorer:
    def __init__(self, region: Region) -> None:
        self.region, self.table = region, SampleTable(region)
        self.champion = serving(ModelStore(region), meaning(region))[0]
        self.published = training_of(region, PUBLISHED_RECIPE, self.table)
        self.splits, self.maps = self.published.splits, Maps(self.table.cube, self.table.cells)
        if self.champion.held_out.labels_through >= self.splits.test[0]:
            log.warning("%s: %s was fitted on the test years", region.name, self.champion.version)
        others = (training_of(region, family, self.table).chosen_card() for family in OCCURRENCE_FAMILIES)
        self.cards = {card.family: card for card in others if card} | {self.champion.family: self.champion}
        versions = [card.held_out.version for card in (self.champion, *self.cards.values())]
        self.stamp = (
            f"{digest(versions, self.table.stamp(self.splits.before_test + self.splits.test), region.title):016x}"
        )

    def is_current(self) -> bool:
        return (read_scores(self.region) or {}).get("stamp") == self.stamp

    def score(self) -> dict[str, Any]:
        if not self.is_current():
            self.region.store.write(scores_key(self.region), json.dumps(self._report(), indent=2).encode())
        return read_scores(self.region) or {}

    def _rows(self, cards: dict[str, ModelCard]) -> Iterator[dict[str, np.ndarray]]:
        progress = Progress(f"{self.region.name}: scoring", len(self.splits.test))
        for day in self.maps.of(self.splits.test):
            forecasts = {name: day.probability(card.held_out) for name, card in cards.items()}
            yield (
                forecasts | baselines(day.features) | {"new": day.features["days_since_fire_1x1"] > LONGEST_PAUSE.days}
            )
            progress.advance()

    def _report(self) -> dict[str, Any]:
        self.table.build()
        cards = dict(self.cards)
        try:
            cards[PUBLISHED_RECIPE] = self.published.train()
        except WildfireError as error:
            log.warning("%s is left out of the scores: %s", PUBLISHED_RECIPE, error)
        forecasts, labels = stacked(self._rows(cards)), labels_of(self.table.cube, self.splits.test, self.table.cells)
        observed = np.isfinite(labels).all(axis=1)
        forecasts, labels = {name: values[observed] for name, values in forecasts.items()}, labels[observed]
        new = np.where(forecasts.pop("new"), labels, np.nan)
        validation, fire_prone = self.table.samples(self.splits.validation, BASELINE_FEATURES), self._fire_prone()
        scores: dict[str, Scores] = {}
        for name, forecast in forecasts.items():
            if name in cards:
                thresholds, facts = cards[name].thresholds, _facts(cards[name])
            else:
                chosen_on = np.nan_to_num(baselines(validation.features)[name]), validation.labels, validation.weights
                thresholds, facts = (
                    Thresholds.choose(*chosen_on),
                    {"validation_average_precision": average_precision(*chosen_on)},
                )
            kind = name in (*cards, *PROBABILITY_BASELINES), forecasts["climatology"]
            scores[name] = {
                **score_with_intervals(forecast, labels, *kind),
                **{f"new_fire_{key}": value for key, value in score_with_intervals(forecast, new, *kind).items()},
                "threshold": thresholds.natural,
                **confusion_scores(forecast >= thresholds.natural, labels),
                **balanced_f1(forecast >= thresholds.balanced, labels, fire_prone),
                **facts,
            }
        probabilities = {name: forecasts[name] for name in (*cards, *PROBABILITY_BASELINES)}
        trees = self.maps.model(cards["xgboost"].held_out) if "xgboost" in cards else None
        return {
            "champion": self.champion.family,
            "models": {name: scores[name] for name in self.cards},
            "baselines": {name: values for name, values in scores.items() if name not in self.cards},
            "region": self.region.name,
            "simulated": self.region.settings.simulated,
            "outlook": self.region.settings.occurrence.outlook,
            "horizon_days": self.table.horizon,
            "validation_years": self.splits.validation_years,
            "test_years": self.splits.test_years,
            "in_sample": self.champion.held_out.labels_through >= self.splits.test[0],
            "days": len(labels),
            "cells": labels.shape[1],
            "fire_rate": float(labels.mean(dtype=float)) if labels.size else None,
            "new_fire_rate": float(np.nanmean(new, dtype=float)) if np.isfinite(new).any() else None,
            "reliability": {name: reliability(values, labels) for name, values in probabilities.items()},
            "gain_importance": trees.gains() if isinstance(trees, BoostedTrees) else {},
            "weather_before_fires": weather_before_fires(self.table, self.splits.before_test),
            "comparison": self._compare(probabilities, labels, observed) if labels.size else None,
            "stamp": self.stamp,
        }

    def _fire_prone(self) -> np.ndarray:
        events = build_events(self.region)
        past = events.loc[events["first_day"].dt.year < self.splits.test_years[0], ["latitude", "longitude"]]
        centres = np.stack(np.meshgrid(*self.region.coordinates("cell"), indexing="ij"), axis=-1)
        return near_fires(centres[self.table.cells], past.to_numpy())

    def _compare(self, forecasts: dict[str, np.ndarray], labels: np.ndarray, observed: np.ndarray) -> dict[str, Any]:
        busiest, cells = labels.sum(axis=1).argmax(), self.table.cells
        grids = np.full((len(forecasts) + 1, *cells.shape), np.nan, np.float32)
        grids[:, cells] = [values[busiest] for values in (labels, *forecasts.values())]
        self.region.store.write(comparison_key(self.region), array_bytes(grids))
        return {"day": str(self.splits.test[np.flatnonzero(observed)[busiest]]), "forecasts": list(forecasts)}


def _facts(card: ModelCard) -> Scores:
    timing = {"training_seconds": round(card.training_seconds, 1)}
    return {"validation_average_precision": card.validation_average_precision, **card.size.model_dump(), **timing}
