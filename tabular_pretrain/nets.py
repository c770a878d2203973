"""skorch nets: one training loop, and one subclass for each objective."""

from .pretrain.nets.amcl import AMCLNet
from .pretrain.nets.contrastive_mixup import ContrastiveMixupNet
from .pretrain.nets.dae import DAENet
from .pretrain.nets.mcl import MCLNet
from .pretrain.nets.vime import VIMENet

__all__ = ["AMCLNet", "ContrastiveMixupNet", "DAENet", "MCLNet", "VIMENet"]
