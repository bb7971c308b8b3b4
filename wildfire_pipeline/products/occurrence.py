"""Occurrence: the probability of a kept detection in each cell from D to D+4."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from wildfire_pipeline.cube.ages import InputAges
from wildfire_pipeline.cube.asof import AsOf, forecastable_days, knowledge, require_sources
from wildfire_pipeline.cube.land import land_cells
from wildfire_pipeline.cube.layout import Cube
from wildfire_pipeline.days import DAY
from wildfire_pipeline.errors import WildfireError
from wildfire_pipeline.evaluation.baselines import PROBABILITY_BASELINES, baselines
from wildfire_pipeline.evaluation.metrics import score_map
from wildfire_pipeline.products.occurrence_model import ModelCard, load_fit, read_card
from wildfire_pipeline.region import Region
from wildfire_pipeline.samples.features import feature_blocks, feature_columns
from wildfire_pipeline.samples.labels import HORIZON_DAYS, occurrence_labels
from wildfire_pipeline.samples.table import SampleTable
from wildfire_pipeline.store import digest
from wildfire_pipeline.work import Progress


@dataclass
class Forecast:
    day: date
    # On the cell grid, NaN outside the region.
    probability: np.ndarray
    tags: dict[str, str]


def trained_cards(region: Region) -> list[ModelCard]:
    """The region's models, the champion (best on validation) first."""
    cards = [card for family in region.settings.models_of("occurrence") if (card := read_card(region, family))]
    if not cards:
        raise WildfireError(
            f"{region.name} has no trained model. Materialize occurrence_xgboost, or use `wildfire run`."
        )
    return sorted(cards, key=lambda card: -card.validation_average_precision)


class Forecaster:
    def __init__(self, region: Region) -> None:
        self.region, self.cube = region, Cube(region)
        require_sources(self.cube)
        self.cells, self.card = land_cells(self.cube), trained_cards(region)[0]

    def stamps(self, days: Iterable[date]) -> dict[date, str]:
        """Those of the days that can be forecast, each with a fingerprint of its model and inputs."""
        known = knowledge(self.cube, sorted(set(days) & set(forecastable_days(self.cube))))
        return {day: f"{digest(self.card.fit_for(day).version, known[day], self.region.title):016x}" for day in known}

    def forecast(self, days: Iterable[date]) -> Iterator[Forecast]:
        stamps, ages = self.stamps(days), InputAges(self.cube)
        progress = Progress(f"{self.region.name}: forecasts", len(stamps))
        for version, fit in {fit.version: fit for fit in map(self.card.fit_for, stamps)}.items():
            model = load_fit(self.region, self.card.family, fit)
            for block in feature_blocks((day for day in stamps if self.card.fit_for(day) == fit), self.cells):
                features = feature_columns(AsOf(self.cube, block, self.cells))
                rows = fit.calibration(model.log_odds(features)).reshape(len(block), -1)
                for day, row in zip(block, rows, strict=True):
                    probability = np.full(self.cells.shape, np.nan, np.float32)
                    probability[self.cells] = row
                    tags = {
                        "product": "occurrence",
                        "valid_from": str(day),
                        "valid_to": str(day + (HORIZON_DAYS - 1) * DAY),
                        "model": self.card.family,
                        "model_version": version,
                        "in_sample": json.dumps(day <= fit.labels_through),
                        "stamp": stamps[day],
                        **ages.on(day),
                    }
                    yield Forecast(day, probability, tags)
                    progress.advance()


class Scorer:
    """Scores every cell and labelled day of the test years, with the fits that never saw them."""

    def __init__(self, region: Region) -> None:
        self.region, self.table, self.cards = region, SampleTable(region), trained_cards(region)
        self.days = [day for day in self.table.stamps if day.year in self.cards[0].test_years]
        self.key = f"reports/{region.name}/occurrence.json"
        versions = [card.held_out.version for card in self.cards]
        self.stamp = f"{digest(versions, self.table.stamp(self.days), region.title):016x}"

    def is_current(self) -> bool:
        return (read_scores(self.region) or {}).get("stamp") == self.stamp

    def score(self) -> dict[str, Any]:
        if not self.is_current():
            self.region.store.write(self.key, json.dumps(self._report(), indent=2).encode())
        return read_scores(self.region) or {}

    def _report(self) -> dict[str, Any]:
        cube, cells = self.table.cube, self.table.cells
        models = [(card, load_fit(self.region, card.family, card.held_out)) for card in self.cards]
        parts, truths = defaultdict(list), []
        progress = Progress(f"{self.region.name}: scoring", len(self.days))
        for block in feature_blocks(self.days, cells):
            features = feature_columns(AsOf(cube, block, cells))
            forecasts = {card.family: card.held_out.calibration(model.log_odds(features)) for card, model in models}
            for name, values in (forecasts | baselines(features)).items():
                parts[name].append(values.reshape(len(block), -1))
            truths.append(occurrence_labels(cube, block, cells))
            progress.advance(len(block))
        labels, families = np.concatenate(truths), [card.family for card in self.cards]
        scores = {
            name: score_map(np.concatenate(blocks), labels, name in (*families, *PROBABILITY_BASELINES))
            for name, blocks in parts.items()
        }
        observed = labels[np.isfinite(labels).all(axis=1)]
        return {
            "champion": families[0],
            "models": {name: scores[name] for name in families},
            "baselines": {name: values for name, values in scores.items() if name not in families},
            "region": self.region.name,
            "simulated": self.region.settings.simulated,
            "validation_years": self.cards[0].validation_years,
            "test_years": self.cards[0].test_years,
            "days": len(observed),
            "cells": labels.shape[1],
            "fire_rate": float(observed.mean(dtype=float)) if observed.size else None,
            "stamp": self.stamp,
        }


def read_scores(region: Region) -> dict[str, Any] | None:
    stored = region.store.read(f"reports/{region.name}/occurrence.json")
    return json.loads(stored) if stored else None
