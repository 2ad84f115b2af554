"""Training's side of the encoder-decoder networks. tests/systems/test_espnet.py has their outputs against ESPnet's."""

import pytest
import torch

from asrkit.nn.config import DecoderConfig, EncoderConfig, JointConfig, LmNetwork
from asrkit.nn.decoders import make_lm
from asrkit.nn.joint import JointNetwork
from asrkit.nn.padding import frame_mask
from asrkit.nn.sentences import masked_losses
from asrkit.nn.state import State

LENGTHS, LABELS = torch.tensor([60, 33, 41]), [[2, 3, 3], [], [4]]


def network_and_batch(encoder="conformer", decoder="transformer", intermediate=(), **settings):
    torch.manual_seed(0)
    small = {"layers": 2, "hidden_size": 8, "heads": 2}
    parts = EncoderConfig(encoder, 8, intermediate_layers=intermediate, **small), DecoderConfig(decoder, **small)
    network = JointNetwork(JointConfig(encoder=parts[0], decoder=parts[1], **settings), 12, 6).eval()
    return network, torch.randn(3, 60, 12) * frame_mask(LENGTHS, 60)[..., None]


@pytest.mark.parametrize("encoder", ["conformer", "transformer", "rnn", "vgg_rnn"])
@pytest.mark.parametrize(("decoder", "weight"), [("transformer", 0), ("transformer", 0.3), ("rnn", 0.3), ("rnn", 1)])
def test_the_loss_is_the_weighted_sum_over_lone_utterances_and_reaches_every_weight(encoder, decoder, weight):
    network, features = network_and_batch(encoder, decoder, ctc_weight=weight, label_smoothing=0.2)
    expected = 0
    for row, labels in enumerate(LABELS):
        encoded = network(features[row, None, : LENGTHS[row]], LENGTHS[row, None])
        if weight > 0:
            frames, targets = encoded.log_posteriors[0, : encoded.lengths[0]], torch.tensor(labels).long()
            expected += weight * torch.nn.functional.ctc_loss(frames, targets, [len(frames)], [len(labels)], 0, "sum")
        state = encoded.state()
        for before, after in zip([5, *labels], [*labels, 5]) if weight < 1 else ():
            log_probabilities = network.decoder(torch.tensor([[before]]), state)[0, 0].log_softmax(0)
            expected -= (1 - weight) * (0.8 * log_probabilities[after] + 0.2 * log_probabilities.mean())
    loss, _ = network.loss(features, LENGTHS, LABELS)
    torch.testing.assert_close(loss, expected, atol=1e-4, rtol=1e-5)
    loss.backward()
    assert all(weights.grad is not None and weights.grad.isfinite().all() for weights in network.parameters())


def test_intermediate_layers_take_their_share_of_the_ctc_loss():
    def loss(share):
        network, features = network_and_batch(intermediate=(1,), ctc_weight=1, intermediate_weight=share)
        return network.loss(features, LENGTHS, LABELS)[0].item()

    assert loss(0.4) != pytest.approx(loss(0)) and loss(0.4) == pytest.approx((loss(0) + loss(0.8)) / 2)


def test_from_one_to_all_tokens_are_masked_and_only_they_cost():
    counts = []

    def uniform(tokens, state, visible):
        counts.append((tokens == 6).sum(dim=1))
        return torch.zeros(*tokens.shape, 7)

    state = State(torch.zeros(201, 1, 1), torch.ones(201))
    losses = masked_losses(uniform, [[2, 3, 4]] * 200 + [[]], 6, state, 0.0, torch.Generator().manual_seed(0))
    assert set(counts[0][:-1].tolist()) == {1, 2, 3} and losses[-1] == 0
    torch.testing.assert_close(losses, counts[0] * torch.tensor(7.0).log())


@pytest.mark.parametrize("kind", ["lstm", "gru", "transformer"])
def test_a_language_model_gives_the_same_a_token_at_a_time(kind):
    lm, tokens, state = make_lm(LmNetwork(kind, 6, 8, hidden_size=8), 6).eval(), torch.randint(1, 6, (2, 5)), State()
    stepped = torch.cat([lm(column[:, None], state) for column in tokens.T], dim=1)
    torch.testing.assert_close(stepped, lm(tokens, State()), atol=1e-5, rtol=0)
