"""Enumeration against plain vectorised NumPy: states per CPU second, and peak memory.

Both sides compute the log-partition function and every posterior mean of the same instances, on one thread,
and must agree. Run as ``python benchmarks/enumeration.py``.
"""

from __future__ import annotations

import itertools
import math
import time
import tracemalloc
from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import logsumexp, softmax
from threadpoolctl import threadpool_limits

from bayeslimits.finite.exact_spiked import WignerDisorder
from bayeslimits.finite.likelihood import linear_energy
from bayeslimits.finite.pairwise import PairEnergy, PairwiseEnumerator
from bayeslimits.finite.states import Alphabet
from bayeslimits.finite.supports import enumerate_supports
from bayeslimits.results import format_table

BLOCK = 2**14
SIGNS = Alphabet(np.array([-1.0, 1.0]), np.log([0.5, 0.5]))
ONE = Alphabet(np.ones(1), np.zeros(1))
THREE = Alphabet(np.array([-1.0, 0.0, 2.0]), np.log([0.2, 0.5, 0.3]))


def cpu_seconds(function: Callable[[], object]) -> float:
    """The least of three timings, each repeated until it has taken 0.1 s."""
    timings = []
    for _ in range(3):
        started, calls = time.process_time(), 0
        while (elapsed := time.process_time() - started) < 0.1:
            function()
            calls += 1
        timings.append(elapsed / calls)
    return min(timings)


def peak_megabytes(function: Callable[[], object]) -> float:
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def merged(blocks: Iterator[tuple[np.ndarray, np.ndarray]]) -> tuple[float, np.ndarray]:
    log_sums, means = zip(*blocks, strict=True)
    return logsumexp(log_sums), softmax(log_sums) @ np.array(means)


def normalised(log_weights: np.ndarray) -> tuple[float, np.ndarray]:
    top = log_weights.max()
    weights = np.exp(log_weights - top)
    return top + np.log(weights.sum()), weights / weights.sum()


def plain_product(alphabet: Alphabet, energy: PairEnergy) -> Iterator[tuple[float, np.ndarray]]:
    """Blocks of states, each rewriting only the high digits of one table built beforehand."""
    n, base = energy.fields.shape[1], len(alphabet.values)
    low = min(n, int(math.log(BLOCK + 1, base)))
    digits = np.indices([base] * low).reshape(low, -1).T
    states, low_log_probs = np.empty((len(digits), n)), alphabet.log_probs[digits].sum(axis=1)
    states[:, :low] = alphabet.values[digits]
    # With entries of one size the quartic term is a constant, which a plain program would not recompute.
    uniform = np.ptp(alphabet.values**2) == 0
    for high in map(list, itertools.product(range(base), repeat=n - low)):
        states[:, low:] = alphabet.values[high]
        log_weights = (
            np.einsum("si,si->s", states @ (energy.couplings[0] / 2), states) + states @ energy.fields[0]
        )
        if energy.quartic.any():
            squares = (states[:1] if uniform else states) ** 2
            log_weights += np.einsum("si,si->s", squares @ energy.quartic, squares) / 2
        log_sum, probs = normalised(log_weights + low_log_probs + alphabet.log_probs[high].sum())
        yield log_sum, probs @ states


def plain_supports(nonzeros: int, energy: PairEnergy) -> Iterator[tuple[float, np.ndarray]]:
    """Blocks of index tuples, gathered from the Gram matrix."""
    fields, couplings = energy.fields[0], energy.couplings[0]
    n, gains = len(fields), fields + np.diag(couplings) / 2
    supports = itertools.chain.from_iterable(itertools.combinations(range(n), nonzeros))
    while len(
        chosen := np.fromiter(itertools.islice(supports, BLOCK * nonzeros), np.intp).reshape(-1, nonzeros)
    ):
        log_weights = gains[chosen].sum(axis=1) - math.log(math.comb(n, nonzeros))
        for one, other in itertools.combinations(chosen.T, 2):
            log_weights += couplings[one, other]
        log_sum, probs = normalised(log_weights)
        yield log_sum, np.bincount(chosen.ravel(), probs.repeat(nonzeros), n)


def regression(signal: np.ndarray, samples: int, noise_var: float, rng: np.random.Generator) -> PairEnergy:
    design = rng.standard_normal((len(signal), samples, signal.shape[1])) / np.linalg.norm(signal[0])
    targets = np.vecdot(design, signal[:, None]) + math.sqrt(noise_var) * rng.standard_normal(
        design.shape[:2]
    )
    return linear_energy(design, targets, noise_var)


def product_case(alphabet: Alphabet, n: int, snr: float = 0, noise_var: float = 0) -> tuple:
    rng, enumerator = np.random.default_rng(0), PairwiseEnumerator([alphabet] * n)
    disorder = WignerDisorder.draw(alphabet, n, enumerator.batch, rng)
    energy = disorder.energy(snr) if snr else regression(disorder.signal, n // 2, noise_var, rng)
    model = f"Wigner, snr {snr}" if snr else f"linear, noise {noise_var}"
    name = f"{model}, {len(alphabet.values)} values, n = {n}"
    return (
        name,
        len(alphabet.values) ** n,
        lambda: enumerator(energy),
        lambda: merged(plain_product(alphabet, energy)),
    )


def support_case(n: int, nonzeros: int, noise_var: float) -> tuple:
    energy = regression(
        (np.arange(n) >= n - nonzeros)[None] * 1.0, 3 * nonzeros, noise_var, np.random.default_rng(0)
    )
    return (
        f"supports, noise {noise_var}, {nonzeros} of {n}",
        math.comb(n, nonzeros),
        lambda: enumerate_supports(ONE, nonzeros, energy.fields, energy.couplings),
        lambda: merged(plain_supports(nonzeros, energy)),
    )


def measure(name: str, states: int, ours: Callable, plain: Callable) -> dict:
    moments, (log_partition, mean) = ours(), plain()
    np.testing.assert_allclose(moments.log_partition[0], log_partition, rtol=1e-10)
    np.testing.assert_allclose(moments.mean[0], mean, atol=1e-9)
    rate, plain_rate = states * len(moments.mean) / cpu_seconds(ours), states / cpu_seconds(plain)
    return {
        "problem": name,
        "states": f"{states:.1e}",
        "M states/s": round(rate / 1e6),
        "plain NumPy": round(plain_rate / 1e6, 1),
        "ratio": round(rate / plain_rate),
        "peak MB": round(peak_megabytes(ours), 1),
    }


def main() -> None:
    cases = [
        *(product_case(SIGNS, n, snr=2) for n in (12, 16, 20, 24)),
        product_case(THREE, 14, snr=6),
        *(product_case(SIGNS, 22, noise_var=noise) for noise in (0.5, 0.001)),
        *(support_case(n, nonzeros, 1.0) for n, nonzeros in ((40, 5), (100, 4), (30, 8))),
        support_case(100, 4, 0.01),
    ]
    rows = [measure(*case) for case in cases]
    print(format_table({name: [row[name] for row in rows] for name in rows[0]}))
    sizes = (28, 30, 32)
    peaks = [round(peak_megabytes(product_case(SIGNS, n, snr=2)[2]), 1) for n in sizes]
    print(format_table({"Wigner n": sizes, "peak MB": peaks}))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
