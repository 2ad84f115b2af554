import numpy as np
import torch

from asrkit.nn.mmi import LEAK, Bigram, mmi_loss

PDFS = 5
ALIGNMENTS = [np.array([0, 0, 1, 1, 2, 2, 2, 0]), np.array([0, 1, 3, 3]), np.array([2, 0, 2, 3])]


def test_the_bigram_counts_where_each_pdf_leads():
    graph = Bigram.of(ALIGNMENTS, PDFS)
    found = {(source, target): round(p, 3) for source, target, p in zip(*(own.tolist() for own in graph))}
    expected = {(0, 1): 0.667, (0, 2): 0.333, (1, 2): 0.5, (1, 3): 0.5, (2, 0): 0.667, (2, 3): 0.333}
    assert found == expected | {(3, 3): 1, (4, 4): 1}


def test_loss_and_gradient_are_those_of_a_dense_forward_pass_over_lone_utterances():
    graph, lengths = Bigram.of(ALIGNMENTS, PDFS), torch.tensor([4, 2, 0])
    labels = torch.tensor(np.stack([np.pad(own, (0, 8 - len(own)), "edge") for own in ALIGNMENTS])).view(3, 4, 2)
    scores = (2 * torch.randn(3, 4, PDFS, generator=torch.Generator().manual_seed(0))).requires_grad_()
    steps = torch.eye(PDFS).double() + LEAK / PDFS
    steps[graph.sources, graph.targets] += torch.from_numpy(graph.probabilities)

    def total(emissions):
        forward = torch.ones(PDFS).double()
        for row in emissions.repeat_interleave(2, dim=0):
            forward = forward @ steps * row
        return forward.sum().log()

    expected = 0
    for own, own_labels, length in zip(scores.double().exp(), labels, lengths):
        near = [[pdf in own_labels[max(row - 1, 0) : row + 2] for pdf in range(PDFS)] for row in range(4)]
        expected = expected + total(own[:length]) - total((own * torch.tensor(near))[:length])
    loss = mmi_loss(scores, lengths, labels, graph, tolerance=1)
    assert loss > 0
    torch.testing.assert_close(loss, expected.float(), atol=1e-4, rtol=0)
    gradients = [torch.autograd.grad(own, scores)[0] for own in (loss, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=0)
