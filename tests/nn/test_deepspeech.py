import pytest
import torch
from helpers import ROOT
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from asrkit.nn.config import Convolution, DeepSpeechNetwork
from asrkit.nn.ctc import ctc_loss, min_ctc_frames
from asrkit.nn.deepspeech import DeepSpeech
from asrkit.nn.padding import frame_mask
from asrkit.systems.registry import load_config

CONVOLUTIONS = (Convolution(3, (5, 7), (2, 2)), Convolution(2, (4, 4), (2, 1)))
LENGTHS = torch.tensor([41, 9, 1, 30])


def network_and_batch(**settings):
    torch.manual_seed(0)
    network = DeepSpeech(DeepSpeechNetwork(convolutions=CONVOLUTIONS, layers=2, hidden_size=8, **settings), 12, 5)
    features = torch.randn(4, 41, 12) * frame_mask(LENGTHS, 41)[..., None]
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d):
            module.bias.data.uniform_(0.5, 1)  # so that unmasked padding would not stay zero
    return network.eval(), features


@pytest.mark.parametrize("bidirectional", [True, False])
@pytest.mark.parametrize("cell", ["lstm", "gru", "rnn"])
def test_an_utterance_does_not_depend_on_its_batch(cell, bidirectional):
    network, features = network_and_batch(cell=cell, bidirectional=bidirectional)
    together, lengths = network(features, LENGTHS)
    assert lengths.tolist() == network.output_lengths(LENGTHS).tolist()
    for index, length in enumerate(LENGTHS):
        alone, _ = network(features[index, None, :length], length[None])
        torch.testing.assert_close(alone[:, 0], together[: lengths[index], index], atol=1e-5, rtol=0)


def test_reversing_equals_torchs_packed_bidirectional_lstm():
    network, features = network_and_batch()
    layer, seen = network.layers[0], {}
    layer.register_forward_hook(lambda _, inputs, output: seen.update(inputs=inputs[0], output=output))
    _, lengths = network(features, LENGTHS)
    oracle = torch.nn.LSTM(layer.forwards.input_size, 8, bidirectional=True)
    oracle.load_state_dict(
        layer.forwards.state_dict() | {f"{k}_reverse": v for k, v in layer.backwards.state_dict().items()}
    )
    both, _ = pad_packed_sequence(oracle(pack_padded_sequence(seen["inputs"], lengths, enforce_sorted=False))[0])
    mask = frame_mask(lengths, len(both)).T
    torch.testing.assert_close(seen["output"][mask], (both[..., :8] + both[..., 8:])[mask], atol=1e-5, rtol=0)


def test_one_direction_sees_only_its_lookahead():
    network, features = network_and_batch(bidirectional=False, lookahead=3)
    features.requires_grad_()
    network(features, LENGTHS)[0][5, 0, 1].backward()
    # Output 5 sees recurrent frame 7, the second convolution's input 8, and so feature frame 2 * 8 + 3.
    assert features.grad[0].abs().sum(dim=1).nonzero().max() == 19


def test_the_large_config_is_the_tutorials_network():
    network = DeepSpeech(load_config(ROOT / "egs/an4/conf/deepspeech_large.yaml").model, 161, 29)
    assert network.layers[0].forwards.input_size == 32 * 41 and network.stride == 2
    assert round(sum(parameter.numel() for parameter in network.parameters()) / 1e5) == 866


def test_min_ctc_frames_is_where_the_loss_becomes_possible():
    labels = [1, 1, 2, 2, 2, 1]
    uniform, needed = torch.zeros(20, 1, 3).log_softmax(2), min_ctc_frames(labels)
    assert ctc_loss(uniform, torch.tensor([needed]), [labels]) == pytest.approx(needed * torch.tensor(3.0).log().item())
    assert ctc_loss(uniform, torch.tensor([needed - 1]), [labels]) == 0
