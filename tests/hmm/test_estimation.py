import numpy as np
import pytest

from asrkit.hmm import transforms
from asrkit.hmm.gmm import Gmm, sum_by_class, with_squares
from asrkit.hmm.tree import Tree, cluster_phones, grow_tree


@pytest.fixture
def random():
    return np.random.RandomState(0)


def random_gmm(random, sizes=(1, 3, 2, 4), dim=5):
    weights = np.concatenate([random.dirichlet(np.full(size, 5)) for size in sizes])
    shape = (len(weights), dim)
    offsets = np.append(0, np.cumsum(sizes))
    return Gmm(offsets, weights, random.normal(0, 3, shape), random.uniform(0.3, 2, shape), np.ones(len(sizes)))


def draw(gmm, count, random):
    gaussians = random.choice(len(gmm.weights), count, p=gmm.weights / gmm.weights.sum())
    frames = random.normal(gmm.means[gaussians], np.sqrt(gmm.variances[gaussians]))
    return frames.astype(np.float32), gmm.pdfs[gaussians].astype(np.int32), gaussians


def test_statistics_follow_the_definition(random):
    gmm = random_gmm(random)
    frames, pdfs, _ = draw(gmm, 500, random)
    densities = np.exp(-((frames[:, None] - gmm.means) ** 2) / gmm.variances / 2) / np.sqrt(2 * np.pi * gmm.variances)
    joint = gmm.weights * densities.prod(axis=2) * (gmm.pdfs == pdfs[:, None])
    posteriors = joint / joint.sum(axis=1, keepdims=True)
    counts, sums, log_likelihood = gmm.statistics(with_squares(frames), pdfs)
    assert log_likelihood == pytest.approx(np.log(joint.sum(axis=1)).sum(), abs=0.1)
    np.testing.assert_allclose(counts, posteriors.sum(axis=0), atol=0.02)
    np.testing.assert_allclose(sums[:, :10], posteriors.T @ np.hstack([frames, frames**2]), rtol=2e-3, atol=0.2)
    assert (gmm.best_gaussians(frames, pdfs) == joint.argmax(axis=1)).all()


def test_splitting_and_em_find_a_mixture_and_spare_an_unseen_pdf(random):
    truth = random_gmm(random, sizes=(2,))
    frames, pdfs, _ = draw(truth, 5000, random)
    squared = with_squares(frames)
    gmm = Gmm.single_gaussians(*sum_by_class(squared, pdfs, 2), 5, 0.0).split(3, 20, random)
    likelihoods = []
    for _ in range(25):
        counts, sums, likelihood = gmm.statistics(squared, pdfs)
        gmm, likelihoods = gmm.reestimated(counts, sums, 0.0), [*likelihoods, likelihood]
    assert (np.diff(likelihoods) > -0.5).all() and list(gmm.offsets) == [0, 2, 3]
    ours, theirs = np.argsort(gmm.means[:2, 0]), np.argsort(truth.means[:, 0])
    for name in ("weights", "means", "variances"):
        np.testing.assert_allclose(getattr(gmm, name)[ours], getattr(truth, name)[theirs], atol=0.15)
    np.testing.assert_allclose(gmm.means[2], frames.mean(axis=0), atol=1e-3)


def test_the_tree_finds_the_context_that_matters(random):
    units = np.array([(left, 1, right, 2, 0) for left in range(4) for right in range(3)])
    means = np.where(np.isin(units[:, 0], [1, 3]), 5.0, 0.0) + random.normal(0, 0.01, len(units))
    statistics = 100 * np.column_stack([np.ones(len(units)), means, means**2 + 1])
    stump = Tree.monophones([[phone] for phone in range(4)], 1)
    tree = grow_tree(stump, units, statistics, [[0], [0, 1], [1, 3], [2]], 5, 50, 0, True)
    pdfs = tree.pdfs(np.array([(left, 1, 3, 1, 0) for left in range(4)]))  # contexts never seen
    assert tree.pdf_count == 5 and pdfs[0] == pdfs[2] != pdfs[1] == pdfs[3]
    assert grow_tree(stump, units, statistics, [[1, 3]], 5, 601, 0, True).pdf_count == 4
    assert grow_tree(stump, units, statistics, [[1, 3], [1], [2]], 99, 50, 10, True).pdf_count == 5


def test_phones_that_sound_alike_are_clustered():
    means = np.array([0, 10, 0.5, 10.5, 0])
    statistics = np.column_stack([np.ones(5), means, means**2 + 1]) * [[9], [9], [9], [9], [0]]
    assert sorted(map(sorted, cluster_phones(statistics))) == [[0], [0, 2], [1], [1, 3], [2], [3]]


def test_lda_whitens_classes_and_keeps_what_separates_them(random):
    classes = random.randint(3, size=20_000).astype(np.int32)
    mixing = random.normal(size=(4, 4))
    frames = ((random.normal(size=(len(classes), 4)) + np.outer(classes, [3, 0, 0, 0])) @ mixing).astype(np.float32)
    [direction] = transforms.lda(*sum_by_class(frames, classes, 4), frames.T.astype(float) @ frames, 1)
    np.testing.assert_allclose(np.abs(mixing @ direction), [1, 0, 0, 0], atol=0.03)


def test_mllt_undoes_a_rotation(random):
    truth = random_gmm(random, sizes=[1] * 12, dim=3)
    frames, _, gaussians = draw(truth, 30_000, random)
    rotation = np.linalg.qr(random.normal(size=(3, 3)))[0]
    total = rotation
    for _ in range(40):
        turned, means = frames @ total.T, truth.means @ total.T
        variances = np.array([turned[gaussians == g].var(axis=0) for g in range(12)])
        gmm = Gmm(truth.offsets, truth.weights, means, variances, truth.occupancies)
        total = transforms.mllt(transforms.mllt_statistics(gmm, turned, gaussians), len(frames)) @ total
    assert (np.abs(total).max(axis=1) / np.linalg.norm(total, axis=1) > 0.99).all()


def test_fmllr_undoes_an_affine_change_and_its_prior_holds_back(random):
    gmm = random_gmm(random, sizes=[1] * 20)
    frames, pdfs, _ = draw(gmm, 20_000, random)
    changed = (frames @ (np.eye(5) + random.normal(0, 0.15, (5, 5))) + 1).astype(np.float32)
    speech = np.ones(20, bool)
    restored = transforms.Fmllr(gmm, speech, 1).adapt(changed, changed, pdfs, 100)
    assert np.abs(restored - frames).mean() < 0.03 < 0.5 < np.abs(changed - frames).mean()
    few = changed[:10]
    np.testing.assert_allclose(transforms.Fmllr(gmm, speech, 1e6).adapt(few, few, pdfs[:10], 1), few, atol=0.01)
    assert transforms.Fmllr(gmm, speech, 1).adapt(few, few, pdfs[:10], 11) is None
