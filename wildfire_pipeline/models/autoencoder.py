"""An MLP autoencoder that learns samples without fire. What it cannot rebuild is scored as fire."""

from itertools import pairwise
from typing import Self

import torch
from torch import nn

from wildfire_pipeline.models.loop import Course, Plan
from wildfire_pipeline.models.network import Batches, Network
from wildfire_pipeline.samples.rows import Samples
from wildfire_pipeline.samples.scaling import Scaling

WIDTHS = (64, 32, 16, 32, 64)


class _LogError(nn.Sequential):
    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return ((super().forward(values) - values).square().mean(1) + 1e-9).log()


class Autoencoder(Network):
    @classmethod
    def fit(cls, training: Samples, validation: Samples | None, plan: Plan) -> tuple[Self, Course]:
        watched = validation.take(validation.labels == 0) if validation else None
        return super().fit(training.take(training.labels == 0), watched, plan)

    @staticmethod
    def describe_inputs(training: Samples, plan: Plan) -> str:
        return Scaling.fit({name: training.features[name] for name in training.varying()}).model_dump_json()

    def build(self) -> nn.Module:
        self.scaling = Scaling.model_validate_json(self.inputs)
        features, layers = len(self.scaling.names), []
        for before, after in pairwise((features, *WIDTHS)):
            layers += [nn.Linear(before, after), nn.BatchNorm1d(after), nn.ReLU()]
        return _LogError(*layers, nn.Dropout(self.dropout), nn.Linear(WIDTHS[-1], features))

    def batches(self, samples: Samples, augment: bool = False) -> Batches:
        values = self.scaling(samples.matrix(self.scaling.names))
        return lambda rows: torch.from_numpy(values[rows]).to(self.device)

    def loss(self, batch: torch.Tensor) -> torch.Tensor:
        return self.module(batch).exp().mean()
