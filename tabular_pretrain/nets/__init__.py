"""skorch nets: one training loop, and one subclass for each objective."""

from .amcl import AMCLNet
from .mcl import MCLNet

__all__ = ["AMCLNet", "MCLNet"]
