import pytest
from helpers import copy_recipe, run
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("thorough", deadline=None, database=None, max_examples=2000)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def an4(tmp_path_factory):
    """The AN4 recipe after a run on its sample, outside the checkout. Tests must not change it."""
    recipe = copy_recipe("an4", tmp_path_factory.mktemp("recipes") / "my an4")
    (recipe / "stdout").write_text(run(recipe / "run.sh", "--corpus", "sample", "--model", "gmm", cwd="/").stdout)
    return recipe


def pytest_make_parametrize_id(val, argname):
    """A file's bytes may hold the time of day, and xdist stops if its workers collect different ids."""
    return argname if isinstance(val, bytes) else None
