"""Pretraining an encoder: the skorch nets, their layers and losses, and `pretrain` itself."""
