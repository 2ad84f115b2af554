import pytest

from asrkit.core.errors import AsrkitError
from asrkit.systems.registry import load_config


def load(tmp_path, text, *overrides):
    (tmp_path / "c.yaml").write_bytes(text.encode())
    return load_config(tmp_path / "c.yaml", overrides)


def test_scalars_take_the_type_of_their_key(tmp_path):
    config = load(
        tmp_path, "\ufefftokens:\r\n  oov: no\r\nfeatures: {dither: 3e-4}\r\ndecode:\r\n", "tune.penalties=[0, 1]"
    )
    assert (config.tokens.oov, config.features.dither, config.tune.penalties) == ("no", 3e-4, (0, 1))


@pytest.mark.parametrize(
    ("text", "overrides", "message"),
    [
        ("decode: {baem: 3}", (), r"(?s)unknown key 'decode.baem'.*Did you mean 'decode.beam'"),
        ("", ("leaves=3",), "Did you mean 'train.leaves'"),
        ("", ("decode.beam=-1",), "decode.beam"),
        ("", ("decode",), "expected section.key=value"),
        ("system: gnm", (), "Did you mean 'gmm'"),
        ("a: b\n c: [", (), r"c.yaml:2: this is not valid YAML"),
        ("features: {num_ceps: 99}", (), "num_ceps cannot exceed"),
        ("system: !!python/object/apply:os.system ['true']", (), "unknown system"),
    ],
)
def test_bad_configs_are_named(tmp_path, text, overrides, message):
    with pytest.raises(AsrkitError, match=message):
        load(tmp_path, text, *overrides)
