"""Training on the archive. docs/api.md describes these names, which need no TRL."""

from .advantages import trloo
from .rewards import GateReward, Reward, Smoothing

__all__ = ["GateReward", "Reward", "Smoothing", "trloo"]
