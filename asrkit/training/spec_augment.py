"""SpecAugment (Park et al., 2019), and other changes that need only the features."""

import numpy as np

from asrkit.features.augment import at_times, mask_stripes, warp_time
from asrkit.training.config import AugmentConfig


def spec_augment(features: np.ndarray, config: AugmentConfig, random: np.random.Generator) -> np.ndarray:
    """Warp and mask normalised (frames, dim) `features`, which may be overwritten."""
    frames, dim = features.shape
    if config.stretch and frames:
        features = at_times(
            features, np.linspace(0, frames - 1, max(round(frames / random.uniform(*config.stretch)), 1))
        )
    if config.frequency_warp:
        features = at_times(features.T, np.minimum(np.arange(dim) * random.uniform(*config.frequency_warp), dim - 1)).T
    if config.time_warp:
        features = warp_time(features, config.time_warp, random)
    if len(features):
        mask_stripes(features, 1, config.frequency_masks, config.frequency_mask_bins, random)
        count = int(config.time_masks * len(features) / 100 + random.random())
        mask_stripes(features, 0, count, config.time_mask_frames, random)
    return features
