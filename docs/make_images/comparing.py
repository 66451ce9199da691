"""The picture of simulated errors beside the theory."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

import bayeslimits as bl
from bayeslimits import channels, priors

IMAGES = Path(__file__).parents[1] / "images"
FEATURES, RHO, REPLICATES = 1000, 0.1, 10
#: Each channel, its fewest and most samples, and whether the estimators model it.
PANELS = {
    "linear, noise 0.1": (channels.Linear(0.1), 120, 1200, True),
    "sign": (channels.Sign(), 200, 2000, True),
    "logistic, gain 3": (channels.Logistic(3.0), 300, 3000, True),
    "ReLU, noise 0.1": (channels.ReLU(0.1), 200, 2000, False),
    "absolute value, noise 0.1": (channels.Abs(0.1), 400, 3000, False),
}


def regression(ax: Axes, channel: channels.Channel, fewest: int, most: int, is_modelled: bool) -> None:
    estimators = {"amp, told the model": "amp"}
    if is_modelled:
        estimators["SparseBayesRegressor or Classifier"] = "sparse-bayes"
    if isinstance(channel, channels.Linear):
        estimators["best-tuned Lasso"] = "best-lasso"
    model, samples = bl.GLM(priors.Gaussian(), channel, RHO), np.geomspace(fewest, most, 6)
    bl.compare(estimators, model, FEATURES, samples=samples, replicates=REPLICATES, n_jobs=1).plot(ax)


def wigner(ax: Axes) -> None:
    model, rng = bl.SpikedWigner(priors.Rademacher()), np.random.default_rng(0)
    model.solve(snr=np.linspace(0.3, 6.5, 200)).plot(ax, quantity="matrix_mmse", shade=False)
    for snr in (0.7, 1.5, 2, 3, 4, 6):
        runs = (bl.amp(model, model.sample(FEATURES, snr=snr, rng=rng)) for _ in range(REPLICATES))
        errors = [run.matrix_error for run in runs]
        spread = np.std(errors, ddof=1) / np.sqrt(REPLICATES)
        ax.errorbar(snr, np.mean(errors), spread, fmt="ko", markersize=4.5, fillstyle="none")
    ax.set_title("Wigner, ±1 spike")


def main() -> None:
    figure, axes = plt.subplots(2, 3, figsize=(11.5, 7.2), layout="constrained")
    for ax, (title, panel) in zip(axes.flat, PANELS.items(), strict=False):
        regression(ax, *panel)
        ax.set_title(title)
    wigner(axes[-1, -1])
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    for ax in axes.flat:
        ax.get_legend().remove()
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(IMAGES / "theory-meets-practice.png", dpi=90)


if __name__ == "__main__":
    main()
