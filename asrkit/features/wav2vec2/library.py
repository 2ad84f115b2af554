"""The transformers package, which is optional and slow to import."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from asrkit.core.errors import AsrkitError


@contextmanager
def reading(name: str) -> Iterator[Any]:
    """transformers, whose failures to read the model `name` become our errors."""
    try:
        import transformers
    except ImportError:
        raise AsrkitError(
            "Pretrained encoders need the transformers package.",
            "In the checkout, run tools/setup.sh --pretrained, or pip install '.[pretrained]'.",
        ) from None
    transformers.logging.set_verbosity_error()  # it would list every weight of a head that we do not use
    transformers.logging.disable_progress_bar()
    try:
        yield transformers
    except (OSError, ValueError, TypeError) as error:
        remedy = "Give a name on Hugging Face, such as facebook/wav2vec2-base-960h, or a folder that holds a model."
        raise AsrkitError(f"{name}: cannot be loaded: {str(error).splitlines()[0]}", remedy) from None
