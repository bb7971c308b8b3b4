"""The attention MLP: gated MLP blocks over a patch's 4 × 4 tiles."""

from typing import cast

import torch
from timm.models.mlp_mixer import SpatialGatingBlock, SpatialGatingUnit
from torch import nn

from wildfire_pipeline.models.network import PatchNetwork
from wildfire_pipeline.product_settings import TensorSettings

TILES_ACROSS, WIDTH, BLOCKS = 4, 48, 3


class _Encoder(nn.Module):
    def __init__(self, static: int, dynamic: int, tile: int, dropout: float) -> None:
        super().__init__()
        self.weather = nn.Conv2d(dynamic, WIDTH, 1)
        self.land = nn.Conv2d(static, WIDTH, tile, tile) if static else None
        blocks = [SpatialGatingBlock(WIDTH, TILES_ACROSS**2, drop=dropout) for _ in range(BLOCKS)]
        for block in blocks:
            cast(SpatialGatingUnit, block.mlp_channels.gate).init_weights()  # Gates start open.
        self.blocks = nn.Sequential(*blocks, nn.LayerNorm(WIDTH))

    def forward(self, static: torch.Tensor, dynamic: torch.Tensor) -> torch.Tensor:
        tiles = self.weather(dynamic.flatten(1, 2))
        if self.land:
            tiles = tiles + self.land(static)
        return self.blocks(tiles.flatten(2).transpose(1, 2)).mean(1)


class AttentionMLP(PatchNetwork):
    @property
    def weather_stride(self) -> int:
        return self.layout.settings.patch_size // TILES_ACROSS

    def encoder(self, static: int, dynamic: int, settings: TensorSettings) -> tuple[nn.Module, int]:
        return _Encoder(static, dynamic * settings.history_days, self.weather_stride, self.dropout), WIDTH
