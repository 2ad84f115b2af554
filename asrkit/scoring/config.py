"""Settings of scoring."""

from typing import Literal

from asrkit.core.config import Section


class ScoringConfig(Section):
    metric: Literal["wer", "cer"] = "wer"  # what choices on dev go by
    cer_keep_spaces: bool = False
