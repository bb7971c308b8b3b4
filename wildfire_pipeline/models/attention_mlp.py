"""The attention MLP: gated MLP blocks over a patch's 4 × 4 tiles."""

from timm.layers import PatchEmbed
from timm.models.mlp_mixer import SpatialGatingBlock
from torch import nn

from wildfire_pipeline.models.network import PatchNetwork, Stacked
from wildfire_pipeline.product_settings import TensorSettings

TILES_ACROSS, WIDTH, BLOCKS = 4, 48, 3


class AttentionMLP(PatchNetwork):
    def encoder(self, static: int, dynamic: int, settings: TensorSettings) -> tuple[nn.Module, int]:
        size, channels, tiles = settings.patch_size, static + dynamic * settings.history_days, TILES_ACROSS**2
        blocks = [SpatialGatingBlock(WIDTH, tiles, drop=self.dropout) for _ in range(BLOCKS)]
        for block in blocks:
            block.mlp_channels.gate.init_weights()  # Gates start open.
        tiling = PatchEmbed(size, size // TILES_ACROSS, channels, WIDTH, nn.LayerNorm)
        return Stacked(tiling, *blocks, nn.LayerNorm(WIDTH), nn.AdaptiveAvgPool2d((1, WIDTH)), nn.Flatten()), WIDTH
