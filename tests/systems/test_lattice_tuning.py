"""Made-up error counts, in which lattices hide the harm of moving away from their own weights."""

from asrkit.scoring.scorer import Counts
from asrkit.scoring.tuning import Grid
from asrkit.systems.gmm.lattice_tuning import LatticeTuning, Weights

GRID = Grid(lm_weight=[8, 11, 14, 18, 23], penalty=[0, 1, 2])


def tuning(true_errors, flattery):
    decoded = []

    def measure(weights, points):
        decoded.append(weights)
        return [Counts(1000, round(true_errors(Weights.at(own)) - flattery * weights.distance(own))) for own in points]

    return LatticeTuning(GRID, Weights(14), measure), decoded


def test_a_point_that_rescoring_flatters_is_not_chosen():
    def true_errors(weights):
        return 200 + 40 * Weights(14, 1).distance(weights._asdict())

    found, _ = tuning(true_errors, flattery=60)
    flattered = true_errors(Weights.at(GRID.points[found.best]))
    found.check()
    assert flattered >= 225 and found.errors == round(true_errors(Weights.at(GRID.points[found.best]))) <= 210


def test_one_decoding_confirms_a_far_point_that_is_really_best():
    found, decoded = tuning(lambda weights: 300 - 5 * weights.lm_weight + 9 * weights.penalty, flattery=0)
    found.check()
    assert Weights.at(GRID.points[found.best]) == (23, 0) and decoded == [(14, 0), (23, 0)]
