"""RegNetX-002 without its last stage, and without pretraining."""

from timm.models.regnet import regnetx_002
from torch import nn

from wildfire_pipeline.models.network import PatchNetwork, Stacked
from wildfire_pipeline.product_settings import TensorSettings


class RegNetX(PatchNetwork):
    def encoder(self, static: int, dynamic: int, settings: TensorSettings) -> tuple[nn.Module, int]:
        whole = regnetx_002(pretrained=False, in_chans=static + dynamic * settings.history_days)
        trimmed = Stacked(whole.stem, whole.s1, whole.s2, whole.s3, nn.AdaptiveAvgPool2d(1), nn.Flatten())
        return trimmed, whole.feature_info[3]["num_chs"]
