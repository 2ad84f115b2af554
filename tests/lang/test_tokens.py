import numpy as np
import pytest
import torch

from asrkit import AsrkitError, TokenIDConverter


def test_the_converter_goes_both_ways(tmp_path):
    (tmp_path / "tokens").write_bytes("a\r\n\u3000\r\n<unk>\r\n".encode())
    for source in (["a", "\u3000", "<unk>"], tmp_path / "tokens", str(tmp_path / "tokens")):
        converter = TokenIDConverter(source)
        assert converter.tokens2ids("\u3000za") == [1, 2, 0] and converter.get_num_vocabulary_size() == 3
        for ids in ([0, 2], np.array([0, 2]), torch.tensor([0, 2]), iter([0, 2])):
            assert converter.ids2tokens(ids) == ["a", "<unk>"]
        assert converter.ids2tokens([]) == []


@pytest.mark.parametrize("ids", [[[0, 1]], np.zeros((1, 1), int), np.array(0), torch.zeros(2, 2, dtype=int)])
def test_ids_must_have_one_dimension(ids):
    with pytest.raises(ValueError, match="one dimension"):
        TokenIDConverter(["a", "<unk>"]).ids2tokens(ids)


@pytest.mark.parametrize(("tokens", "said"), [(["a", "a", "<unk>"], "'a' twice"), (["a"], "lacks '<unk>'")])
def test_a_bad_list_is_refused(tokens, said):
    with pytest.raises(AsrkitError, match=said):
        TokenIDConverter(tokens)
