"""Optimisers and learning-rate schedules."""

import math

import torch

from asrkit.training.config import LoopConfig
from asrkit.training.muon import Muon


def make_optimizer(network: torch.nn.Module, config: LoopConfig) -> torch.optim.Optimizer:
    rate, decay = config.learning_rate, config.weight_decay
    if config.optimizer == "sgd":
        return torch.optim.SGD(network.parameters(), rate, config.momentum, weight_decay=decay, nesterov=True)
    momenta = (config.momentum, config.second_momentum)
    if config.optimizer == "muon":
        return Muon(network, rate, momenta, decay)
    return torch.optim.AdamW(network.parameters(), rate, momenta, weight_decay=decay, fused=True)


def learning_rate(config: LoopConfig, step: int, steps_per_epoch: int) -> float:
    """At `step`, counted from 0 through all epochs. Having no state, a schedule needs no checkpoint."""
    if config.schedule == "anneal":
        factor = config.anneal ** -(step // steps_per_epoch)
    elif config.schedule == "warmup":
        factor = min((step + 1) / config.warmup_steps, math.sqrt(config.warmup_steps / (step + 1)))
    else:
        done = (step + 0.5) / (config.epochs * steps_per_epoch)
        falling = (1 + math.cos(math.pi * (done - config.rise) / max(1 - config.rise, 1e-9))) / 2
        factor = done / config.rise if done < config.rise else falling
    return config.learning_rate * factor
