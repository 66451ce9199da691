"""The picture of the forecast in the guide to fitting."""

from pathlib import Path

import numpy as np

import bayeslimits as bl

rng = np.random.default_rng(0)
genes = rng.standard_normal((150, 300))
growth = genes[:, :12] @ np.linspace(1.5, 0.4, 12) + 2.5 * rng.standard_normal(150)
pilot = bl.SparseBayesRegressor(random_state=0).fit(genes, growth)
ax = bl.forecast(pilot, target=0.6).plot()
ax.figure.savefig(Path(__file__).parents[1] / "images" / "forecast.png", dpi=110)
