"""Puts egs/, utils/ and local/ inside the wheel's asrkit/. The metadata is in pyproject.toml."""

from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

# An allow-list, so that a checkout in which recipes were run ships no corpus or model.
SHIPPED = (
    "utils/*",
    "local/**/*",
    "egs/*/*.sh",
    "egs/*/RESULTS.md",
    "egs/*/conf/*",
    "egs/*/local/*",
    "egs/*/sample/**/*",
)


class BuildWithRecipes(build_py):
    def run(self) -> None:
        super().run()
        for source in (path for pattern in SHIPPED for path in Path().glob(pattern) if path.is_file()):
            target = Path(self.build_lib, "asrkit", source)
            target.parent.mkdir(parents=True, exist_ok=True)
            self.copy_file(str(source), str(target))


setup(cmdclass={"build_py": BuildWithRecipes})
