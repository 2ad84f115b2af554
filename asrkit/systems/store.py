"""A model directory or zip: `model.yaml`, and the files that it lists."""

import hashlib
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from asrkit.core.config import Section, convert, read_yaml, to_yaml
from asrkit.core.errors import AsrkitError
from asrkit.core.files import files_under, replacing, write_files
from asrkit.core.stamps import digest, require_finished
from asrkit.features.config import ENCODER_WEIGHTS
from asrkit.lang.tokens import TOKEN_FILES, Tokenizer
from asrkit.systems.base import Model, SystemConfig
from asrkit.systems.registry import parse_config, system_named

if TYPE_CHECKING:
    from asrkit.features.frontend import Frontend

MANIFEST = "model.yaml"
WEIGHTS = "weights.safetensors"  # of a network
FORMAT_VERSION = 1
MOST_ZIP_BYTES = 8 << 30  # unpacked
_MOST_MANIFEST_BYTES = 1 << 20
_ZIP_COMMENT = b"asrkit model"
# zipfile lets through whatever a damaged header leads to: a seek before the start, an unknown method, a password.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, UnicodeError, NotImplementedError, RuntimeError)


class Manifest(Section):
    format_version: int
    synthetic: bool  # trained on synthetic speech
    description: str
    config: dict[str, Any]  # resolved, with the tuned settings filled in
    files: dict[str, str]  # their SHA-256


def write_manifest(directory: Path, config: SystemConfig, description: str, synthetic: bool) -> None:
    """Make a model of all the files in `directory`."""
    files = ((name, (directory / name).read_bytes()) for name in files_under(directory))
    (directory / MANIFEST).write_text(to_yaml(_manifest(config, files, description, synthetic)), encoding="utf-8")


@dataclass(frozen=True)
class StoredModel:
    path: Path
    root: Traversable
    manifest: Manifest
    config: SystemConfig
    _read: dict[str, bytes] = field(default_factory=dict)  # the files that are in memory, and checked

    @classmethod
    def held(cls, path: Path, config: SystemConfig, files: dict[str, bytes], description: str = "") -> "StoredModel":
        """A model whose files are in memory alone. `path` names it in messages."""
        return cls(path, path, _manifest(config, files.items(), description, False), config, files)

    @classmethod
    def open(cls, path: Path) -> "StoredModel":
        """Read the manifest alone."""
        if not path.exists() or (path.is_dir() and not (path / MANIFEST).is_file()):
            raise AsrkitError(f"{path}: no model here.", "In a recipe, stage 4 trains it and stage 6 packs it.")
        require_finished(path)
        return cls._at(path, None)

    def __reduce__(self) -> tuple[Any, ...]:
        """An open zip cannot go to a worker, which opens it again."""
        return _reopened, (self.path, isinstance(self.root, zipfile.Path), self.manifest, self.config, self._read)

    def part(self, name: str) -> "StoredModel":
        """The model that this one holds in its folder `name`."""
        return self._at(self.path / name, self.root / name)

    @classmethod
    def _at(cls, path: Path, root: Traversable | None) -> "StoredModel":
        try:
            root = root or open_folder(path, MANIFEST)
            tree = read_yaml(root / MANIFEST)
        except ZIP_ERRORS as error:
            raise AsrkitError(f"{path}: not a model directory or a whole zip file: {error}.") from None
        version = convert(tree.get("format_version"), int, f"{path}: format_version")
        if version > FORMAT_VERSION:
            raise AsrkitError(
                f"{path}: has format_version {version}; this asrkit reads up to {FORMAT_VERSION}.", "Upgrade asrkit."
            )
        manifest = convert(tree, Manifest, path / MANIFEST)
        if outside := [name for name in manifest.files if name.startswith("/") or ".." in Path(name).parts]:
            raise AsrkitError(f"{path / MANIFEST}: lists a file outside the model: {outside[0]}")
        config = parse_config(manifest.config, path / MANIFEST)
        return cls(path, root, msgspec.structs.replace(manifest, config=msgspec.to_builtins(config)), config)

    def with_decoding(self, settings: Mapping[str, Any], source: object) -> "StoredModel":
        return self.with_settings("decode", settings, source)

    def with_settings(self, section: str, settings: Mapping[str, Any], source: object) -> "StoredModel":
        """With a user's `settings` in a section of the config; those that are None stay as they are."""
        tree = msgspec.to_builtins(self.config)
        tree[section] |= {key: value for key, value in settings.items() if value is not None}
        return replace(self, config=parse_config(tree, source))

    def with_config(self, **sections: Any) -> "StoredModel":
        return replace(self, config=msgspec.structs.replace(self.config, **sections))

    def with_file(self, name: str, content: bytes) -> "StoredModel":
        manifest = msgspec.structs.replace(self.manifest, files=self.manifest.files | {name: _hash(content)})
        return replace(self, manifest=manifest, _read=self._read | {name: content})

    def digest(self) -> str:
        return digest(self.config, self.manifest.files, self.manifest.synthetic)

    def load(self, lang: Path | None = None) -> Model:
        """A frozen encoder is the `frontend`'s to read."""
        return system_named(self.config.system).load(self.holding(self.manifest.files.keys() - {ENCODER_WEIGHTS}), lang)

    def holding(self, names: Set[str]) -> "StoredModel":
        """With those of `names` that it has in memory, and checked. A copy, so that they are freed with it."""
        return replace(
            self, _read=self._read | {name: self.read(name) for name in self.manifest.files if name in names}
        )

    def frontend(self) -> "Frontend":
        from asrkit.features.frontend import make_frontend

        device = getattr(getattr(self.config, "decode", None), "device", "auto")
        return make_frontend(self.config.features, self.read, device)

    def tokenizer(self) -> Tokenizer:
        files = {name: self.read(name) for name in TOKEN_FILES if name in self.manifest.files}
        return Tokenizer.stored(files, self.config.tokens.type)

    @property
    def files(self) -> dict[str, bytes]:
        return {name: self.read(name) for name in self.manifest.files}

    def read(self, name: str) -> bytes:
        if name in self._read:
            return self._read[name]
        try:
            content = (self.root / name).read_bytes()
        except (KeyError, *ZIP_ERRORS):
            content = None
        if content is None or _hash(content) != self.manifest.files.get(name):
            raise AsrkitError(
                f"{self.path}: {name} is missing, or has changed since the model was made.",
                "Copy or train the model again. To use another lexicon or language model, decode with --lang.",
            )
        return content

    def save(self, directory: Path) -> None:
        write_files(directory, self.files | {MANIFEST: to_yaml(self.manifest).encode()})

    def pack(self, target: Path) -> bool:
        """Write a zip of just the model's files. False if `target` already is that zip."""
        manifest = to_yaml(self.manifest).encode()
        if target.exists():
            try:
                with zipfile.ZipFile(target) as old:
                    ours = old.comment == _ZIP_COMMENT
                    if ours and old.read(MANIFEST) == manifest:
                        return False
            except (KeyError, *ZIP_ERRORS):
                ours = False
            if not ours:
                raise AsrkitError(f"{target}: exists, and is not a model that asrkit packed.", "Choose another name.")
        with replacing(target) as temporary, zipfile.ZipFile(temporary, "w") as bundle:
            bundle.comment = _ZIP_COMMENT
            for name in (MANIFEST, *self.manifest.files):
                member = zipfile.ZipInfo(name)  # with no date, so that one model gives one zip
                member.external_attr = 0o644 << 16
                # Deflating weights saves a twentieth, and would cost seconds at every load of a large model.
                method = zipfile.ZIP_STORED if name in (WEIGHTS, ENCODER_WEIGHTS) else zipfile.ZIP_DEFLATED
                bundle.writestr(member, manifest if name == MANIFEST else self.read(name), method, 1)
        return True


def open_folder(path: Path, manifest: str) -> Traversable:
    """A directory, or the inside of a zip that has the file `manifest` and is of a sane size."""
    if path.is_dir():
        return path
    bundle = zipfile.ZipFile(path)
    sizes = {member.filename: member.file_size for member in bundle.infolist()}
    if manifest not in sizes:
        raise AsrkitError(f"{path}: not an asrkit model: it has no {manifest}.", "Make one with asrkit pack.")
    if sum(sizes.values()) > MOST_ZIP_BYTES or sizes[manifest] > _MOST_MANIFEST_BYTES:
        raise AsrkitError(f"{path}: unpacks to more than {MOST_ZIP_BYTES >> 30} GiB, or {manifest} to over 1 MiB.")
    return zipfile.Path(bundle)


def _reopened(path: Path, is_zip: bool, *rest: Any) -> StoredModel:
    return StoredModel(path, open_folder(path, MANIFEST) if is_zip else path, *rest)


def _manifest(config: SystemConfig, files: Iterable[tuple[str, bytes]], description: str, synthetic: bool) -> Manifest:
    hashes = {name: _hash(content) for name, content in files}
    return Manifest(FORMAT_VERSION, synthetic, description, msgspec.to_builtins(config), hashes)


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
