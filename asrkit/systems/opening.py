"""Opening whatever a user gives as MODEL."""

import zipfile
from pathlib import Path

from asrkit.core.errors import AsrkitError
from asrkit.lang.tokens import BPE_MODEL
from asrkit.systems.store import MANIFEST, ZIP_ERRORS, StoredModel

ESPNET_MANIFEST = "meta.yaml"
HUB = "hf:"  # before the name of a model on Hugging Face


def open_model(path: Path) -> StoredModel:
    """A model directory or zip of ours, or one of ESPnet's or Hugging Face's, which is converted in memory."""
    if str(path).startswith(HUB) or (path.is_dir() and _holds(path, "config.json") and not _holds(path, MANIFEST)):
        from asrkit.systems.wav2vec2.importing import convert_pretrained

        return convert_pretrained(str(path).removeprefix(HUB))
    if _holds(path, ESPNET_MANIFEST) and not _holds(path, MANIFEST):
        from asrkit.systems.espnet import convert_model

        return convert_model(path, ESPNET_MANIFEST)
    return StoredModel.open(path)


def with_tokens(stored: StoredModel, token_type: str | None, bpe_model: Path | None) -> StoredModel:
    """With another way to join tokens into words, or another SentencePiece model to cut words into them."""
    if (token_type or bpe_model) and stored.config.tokens.type == "phone":
        raise AsrkitError(f"{stored.path}: spells with a lexicon, so it takes no --token-type or --bpemodel.")
    if token_type:
        stored = stored.with_settings("tokens", {"type": token_type}, "--token-type")
    return stored.with_file(BPE_MODEL, bpe_model.read_bytes()) if bpe_model else stored


def _holds(path: Path, name: str) -> bool:
    if not path.is_file():
        return (path / name).is_file()
    try:
        with zipfile.ZipFile(path) as bundle:
            return name in bundle.namelist()
    except ZIP_ERRORS:
        return False
