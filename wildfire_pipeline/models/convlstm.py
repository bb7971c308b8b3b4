"""A ConvLSTM over the days of weather, with a light convolutional head that also sees the static layers."""

import torch
from torch import nn

from wildfire_pipeline.models.network import PatchNetwork
from wildfire_pipeline.product_settings import TensorSettings

HIDDEN, WIDTH = 16, 32
STRIDE = 8


class Recurrence(nn.Module):
    """From (sample, day, channel, lat, lon) to the last hidden state."""

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.hidden, self.gates = hidden, nn.Conv2d(channels + hidden, 4 * hidden, 3, padding=1)

    def forward(self, days: torch.Tensor) -> torch.Tensor:
        state = memory = days.new_zeros(len(days), self.hidden, *days.shape[3:])
        for day in days.unbind(1):
            admit, retain, show, news = self.gates(torch.cat([day, state], 1)).chunk(4, 1)
            memory = retain.sigmoid() * memory + admit.sigmoid() * news.tanh()
            state = show.sigmoid() * memory.tanh()
        return state


class _Encoder(nn.Module):
    def __init__(self, static: int, dynamic: int) -> None:
        super().__init__()
        self.weather, self.land = (
            Recurrence(dynamic, HIDDEN),
            nn.Conv2d(static, HIDDEN, STRIDE, STRIDE) if static else None,
        )
        self.head = nn.Sequential(
            nn.Conv2d(HIDDEN * (1 + bool(static)), WIDTH, 3, stride=2, padding=1),
            nn.BatchNorm2d(WIDTH),
            nn.ReLU(),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
        )

    def forward(self, static: torch.Tensor, dynamic: torch.Tensor) -> torch.Tensor:
        weather = self.weather(dynamic)
        return self.head(torch.cat([weather, self.land(static).relu()], 1) if self.land else weather)


class ConvLSTM(PatchNetwork):
    @property
    def weather_stride(self) -> int:
        return STRIDE

    def encoder(self, static: int, dynamic: int, settings: TensorSettings) -> tuple[nn.Module, int]:
        return _Encoder(static, dynamic), WIDTH
