"""skorch nets: one training loop, and one subclass for each objective."""

from .amcl import AMCLNet
from .contrastive_mixup import ContrastiveMixupNet
from .dae import DAENet
from .mcl import MCLNet
from .vime import VIMENet

__all__ = ["AMCLNet", "ContrastiveMixupNet", "DAENet", "MCLNet", "VIMENet"]
