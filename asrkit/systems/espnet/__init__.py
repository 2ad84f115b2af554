"""Reading ESPnet2's packed models as models of the `attention` system. Nothing is unpacked, and no code is run."""

import io
import pickle
import posixpath
import warnings
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from asrkit.core.config import Section, convert, read_yaml
from asrkit.core.errors import AsrkitError
from asrkit.features import normalisation
from asrkit.lang.tokens import BPE_MODEL, TOKEN_LIST
from asrkit.systems.attention import describe
from asrkit.systems.attention.config import LM_WEIGHTS
from asrkit.systems.espnet import weights as renaming
from asrkit.systems.espnet.settings import convert_config
from asrkit.systems.store import WEIGHTS, ZIP_ERRORS, StoredModel, open_folder

_MOST_CONFIG_BYTES = 16 << 20


class _Contents(Section, forbid_unknown_fields=False):
    files: dict[str, str]
    yaml_files: dict[str, str]


def convert_model(path: Path, manifest: str) -> StoredModel:
    try:
        root = open_folder(path, manifest)
        contents = convert(read_yaml(root / manifest), _Contents, path / manifest)
        return _convert(_Pack(path, root, contents.files | contents.yaml_files))
    except ZIP_ERRORS as error:
        raise AsrkitError(f"{path}: not a whole zip file: {error}.") from None


class _Pack:
    def __init__(self, path: Path, root: Traversable, listed: dict[str, str]) -> None:
        self.path, self.root, self.listed = path, root, listed

    def find(self, name: str) -> Traversable | None:
        """A path of the machine that trained it, inside the pack: the longest end of it that is there."""
        parts = [part for part in posixpath.normpath(name).split("/") if part not in ("", "..")]
        places = (self.root.joinpath(*parts[start:]) for start in range(len(parts)))
        return next((place for place in places if place.is_file()), None)

    def file(self, key: str) -> Traversable:
        if key not in self.listed:
            raise AsrkitError(f"{self.path}: lists no {key}.", "Only models that 'espnet2.bin.pack asr' made can load.")
        if not (place := self.find(self.listed[key])):
            raise AsrkitError(f"{self.path}: lacks {self.listed[key]}, its {key}.")
        return place

    def config(self, key: str) -> dict[str, Any]:
        with self.file(key).open("rb") as file:
            if len(file.read(_MOST_CONFIG_BYTES + 1)) > _MOST_CONFIG_BYTES:
                raise AsrkitError(f"{self.path}: its {key} is over {_MOST_CONFIG_BYTES >> 20} MiB.")
        return read_yaml(self.file(key))

    def weights(self, key: str) -> dict[str, torch.Tensor]:
        content = io.BytesIO(self.file(key).read_bytes())
        try:
            with warnings.catch_warnings(action="ignore"):
                weights = torch.load(content, map_location="cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, ValueError):
            weights = None
        if not (isinstance(weights, dict) and all(isinstance(value, torch.Tensor) for value in weights.values())):
            raise AsrkitError(f"{self.path}: {self.listed[key]} is corrupt, or holds more than weights.")
        return weights


def _convert(pack: _Pack) -> StoredModel:
    asr, lm = pack.config("asr_train_config"), pack.config("lm_train_config") if "lm_file" in pack.listed else None
    config, tokens = convert_config(asr, lm, pack.path)
    weights = pack.weights("asr_model_file")
    if config.model.normalisation.over == "corpus" and not {"normalize.mean", "normalize.std"} <= weights.keys():
        raise AsrkitError(f"{pack.path}: its weights lack the statistics that global_mvn needs.")
    statistics = {"mean": weights.get("normalize.mean", 0), "deviation": weights.get("normalize.std", 1)}
    files = {
        TOKEN_LIST: "".join(f"{token}\n" for token in tokens).encode(),
        WEIGHTS: safetensors.torch.save(renaming.of_recogniser(weights, config.model)),
        normalisation.FILE: safetensors.torch.save({k: torch.as_tensor(v).float() for k, v in statistics.items()}),
    }
    if lm:
        files[LM_WEIGHTS] = safetensors.torch.save(renaming.of_lm(pack.weights("lm_file")))
    if isinstance(asr.get("bpemodel"), str) and (bpe_model := pack.find(asr["bpemodel"])):
        files[BPE_MODEL] = bpe_model.read_bytes()
    return StoredModel.held(pack.path, config, files, f"{describe(config)}; from ESPnet")
