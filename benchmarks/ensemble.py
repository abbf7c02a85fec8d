"""Advice for a small network: its validity, the ensemble's build, and one test of a point.

Times are CPU seconds on one thread. Diabetes needs KDRRA_DATA; ``--dataset loans`` needs no file.
"""

import argparse
import math
import warnings
from time import process_time

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from kdrra_opt import RobustRecourse
from kdrra_opt.certificates.wilks import Wilks
from kdrra_opt.classifiers.network import Networks
from kdrra_opt.datasets import load_dataset
from kdrra_opt.methods.nonlinear.learners import NetworkLearner
from kdrra_opt.methods.nonlinear.wasserstein import DataShiftCertificate, ShiftedCopies
from kdrra_opt.methods.nonlinear.weight_box import SampledBox
from kdrra_opt.shifts.wasserstein import GaussianSampler, perturbation, transport_radius

RETRAINED = 20


def timed(function, *arguments):
    start = process_time()
    return function(*arguments), process_time() - start


def validity(data, template, model):
    """Prints each method's shares, and returns the last one's actions."""
    both = np.vstack([data.X, data.X_shifted]), np.concatenate([data.y, data.y_shifted])
    retrained = [clone(template).set_params(random_state=1 + seed).fit(*both) for seed in range(RETRAINED)]
    applicants = data.X[model.predict(data.X) == 0][:100]
    print(f"{len(applicants)} applicants; accepted today, and by {RETRAINED} networks retrained on all rows")
    for method in ("kdrra", "bkdrra", "wasserstein"):
        advisor, fit = timed(RobustRecourse(make_pipeline(model), method=method).fit, data.X, data.y)
        advisor.recourse(applicants[:1])  # loads the compiled solver
        advice, seconds = timed(advisor.recourse, applicants)
        actions = advice.actions[advice.found].to_numpy()
        later = np.mean([network.predict(actions) for network in retrained])
        print(
            f"  {method:12} advice {advice.found.mean():.0%}, today {model.predict(actions).mean():.0%}, "
            f"retrained {later:.1%}, fit {fit:.1f} s, {1000 * seconds / len(applicants):.0f} ms an applicant"
        )
    return actions


def speed(data, template, model, actions, refits):
    numeric, wilks = np.isin(np.arange(data.X.shape[1]), data.numeric), Wilks()
    radius, current = transport_radius(data.X[:, numeric]), Networks.from_classifiers([model])
    copies = ShiftedCopies(
        NetworkLearner(current, template), GaussianSampler(data.X, data.y, numeric, radius)
    )
    certificate, build = timed(DataShiftCertificate, copies, wilks)
    noisy = (data.X + perturbation(len(data.y), numeric, radius, seed) for seed in range(refits))
    loop = timed(list, (clone(template).fit(rows, data.y) for rows in noisy))[1] * wilks.draws / refits
    print(f"{wilks.draws:,} copies: {build:.2f} s; scikit-learn {loop:.1f} s, from {refits} refits")
    print(f"  {loop / build:.1f} times faster")

    points = np.resize(actions, (200, actions.shape[1]))
    ours, theirs = (
        timed(list, map(test, points))[1] / len(points)
        for test in (certificate.passes, SampledBox(current, wilks).largest_slack)
    )
    print(f"one point: {1000 * ours:.3f} ms; APΔS with its radius search {1000 * theirs:.2f} ms")
    break_even = math.ceil(build / (theirs - ours))
    print(f"  {theirs / ours:.0f} times faster; the build pays off after {break_even:,} points")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="diabetes")
    parser.add_argument("--hidden", type=int, nargs="+", default=[8])
    parser.add_argument("--refits", type=int, default=100, help="of scikit-learn, scaled up to the ensemble")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    data = load_dataset(arguments.dataset, split="halves")
    template = MLPClassifier(arguments.hidden, learning_rate_init=0.01)
    model = clone(template).set_params(random_state=0).fit(data.X, data.y)
    with threadpool_limits(1):
        speed(data, template, model, validity(data, template, model), arguments.refits)


if __name__ == "__main__":
    main()
