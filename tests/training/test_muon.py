import copy

import torch

from asrkit.training.muon import Muon, orthogonalised


def test_updates_keep_their_singular_vectors_and_get_singular_values_near_one():
    matrices = torch.randn(3, 32, 80, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    in_that_basis = left.mT @ orthogonalised(matrices) @ right.mT
    values = in_that_basis.diagonal(dim1=1, dim2=2)
    assert values.min() > 0.6 and values.max() < 1.3
    torch.testing.assert_close(in_that_basis, values.diag_embed(), atol=1e-4, rtol=0)


def test_it_fits_tall_wide_and_thin_weights_and_resumes():
    def start():
        torch.manual_seed(0)
        network = torch.nn.Sequential(torch.nn.Linear(32, 48), torch.nn.Linear(48, 32), torch.nn.Linear(32, 2))
        return network, Muon(network, 0.01, (0.9, 0.98), 0.0), torch.randn(64, 32)

    def fit(network, optimizer, inputs, steps):
        for _ in range(steps):
            optimizer.zero_grad()
            (loss := (network(inputs) - inputs[:, :2]).square().mean()).backward()
            optimizer.step()
        return loss.item()

    first, second = start(), start()
    fit(*first, 30)
    second[0].load_state_dict(first[0].state_dict())
    second[1].load_state_dict(copy.deepcopy(first[1].state_dict()))
    assert fit(*first, 30) == fit(*second, 30) < 0.01
