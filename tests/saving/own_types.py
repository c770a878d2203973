"""A user's own classes. Frozen files name them, so neither they nor this module may be renamed."""

from torch import nn


class Residual(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first, self.second, self.gain = nn.Linear(width, 4), nn.Linear(4, 4), 0.5

    def forward(self, units):
        hidden = self.first(units)
        return hidden + self.gain * self.second(hidden.tanh())
