"""RegNetX-002 without its last stage, and without pretraining."""

import torch
from timm.models.regnet import regnetx_002
from torch import nn

from wildfire_pipeline.models.network import PatchNetwork
from wildfire_pipeline.product_settings import TensorSettings


class _Stacked(nn.Sequential):
    """Layers that take every day's weather as further channels of one picture."""

    def forward(self, static: torch.Tensor, dynamic: torch.Tensor) -> torch.Tensor:  # type: ignore[override]
        return super().forward(torch.cat([static, dynamic.flatten(1, 2)], 1))


class RegNetX(PatchNetwork):
    def encoder(self, static: int, dynamic: int, settings: TensorSettings) -> tuple[nn.Module, int]:
        whole = regnetx_002(pretrained=False, in_chans=static + dynamic * settings.history_days)
        trimmed = _Stacked(whole.stem, whole.s1, whole.s2, whole.s3, nn.AdaptiveAvgPool2d(1), nn.Flatten())
        return trimmed, whole.feature_info[3]["num_chs"]
