"""The Gibbs sampler of van der Linden (2007), corrected, in plain NumPy: to read beside the paper, and run.

    P(u = 1) = c + (1 - c) Phi(a theta - d),    y = ln t ~ Normal(beta - tau, 1 / alpha^2)
    (theta, tau) ~ Normal(0, Sigma_P) with var(theta) = 1,    (a, d, alpha, beta) ~ Normal(mu_I, Sigma_I)

Here d = a b is an intercept. Cells are persons x items matrices, with NaN where nothing was observed. In the
steps, m and v are the mean and variance of a parameter given the others of the same person or item. With the
default priors, the posterior is that of `Model.van_der_linden_2007()`, which `Gibbs()` samples far faster.

>>> draws = sample([[1, 0, 1], [1, 1, np.nan]], seconds=[[20, 45, 31], [12, 30, np.nan]], draws=50, seed=1)
>>> draws["a"].shape
(50, 3)
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from scipy import special, stats

A, D, ALPHA, BETA = range(4)


@dataclass(frozen=True, kw_only=True)
class PaperPriors:
    """By default those of the paper's example. Covariances are InverseWishart(scale, df), as in SciPy."""

    guessing: float | tuple[float, float] = 0.2
    """A fixed value of c, or the parameters of its Beta prior."""
    person_scale: NDArray = field(default_factory=lambda: np.eye(2))
    person_df: float = 2
    item_scale: NDArray = field(default_factory=lambda: np.linalg.inv(1 + 9 * np.eye(4)))
    item_df: float = 4
    kappa: float = 1
    """mu_I ~ Normal(mu_0, Sigma_I / kappa), where mu_0 is (1, 0, 1, mean log time)."""


class PaperChain:
    """The data and the current value of every unknown. Each step draws one block, given all the others."""

    def __init__(self, responses: ArrayLike, seconds: ArrayLike, priors: PaperPriors, rng: Generator) -> None:
        u, t = np.asarray(responses, float), np.asarray(seconds, float)
        self.answered, self.timed = ~np.isnan(u), ~np.isnan(t)
        if u.ndim != 2 or u.shape != t.shape or not np.isin(u[self.answered], (0, 1)).all():
            raise ValueError(
                "responses and seconds must be matrices of one shape, with responses 0, 1 or NaN."
            )
        if not (self.timed.any() and ((t > 0) & (t < np.inf))[self.timed].all()):
            raise ValueError("seconds must be positive and finite, or NaN for some cells.")
        self.u, self.y, self.priors, self.rng = u == 1, np.log(np.where(self.timed, t, 1)), priors, rng
        self.mu_0 = np.array([1, 0, 1, self.y[self.timed].mean()])
        self.theta, self.tau = rng.standard_normal((2, len(u)))
        self.psi = np.tile(self.mu_0, (u.shape[1], 1))
        self.a, self.d, self.alpha, self.beta = self.psi.T  # views of its columns, to be changed in place
        self.c = np.full(u.shape[1], 0.2 if isinstance(priors.guessing, tuple) else float(priors.guessing))
        self.sigma_p, self.mu_i, self.sigma_i = np.eye(2), self.mu_0, np.eye(4)

    def sweep(self) -> None:
        """The ten steps. The paper prints 1 and 2 the other way round, and that chain has another limit."""
        self.draw_knowledge()
        self.draw_latent_responses()
        self.draw_abilities()
        self.draw_slopes_and_intercepts()
        self.draw_guessing()
        self.draw_speeds()
        self.draw_time_intensities()
        self.draw_time_discriminations()
        self.draw_population()
        self.draw_item_domain()

    def draw_knowledge(self) -> None:
        """Step 1. Whether the person knew the answer (w): never if it is wrong, else by Bayes' rule."""
        known = special.ndtr(np.outer(self.theta, self.a) - self.d)
        self.w = self.u & (self.rng.random(known.shape) * (known + self.c * (1 - known)) <= known)

    def draw_latent_responses(self) -> None:
        """Step 2. z ~ Normal(a theta - d, 1), truncated to z >= 0 if w = 1 and to z < 0 if w = 0."""
        eta, side = np.outer(self.theta, self.a) - self.d, np.where(self.w, 1, -1)
        self.z = side * self._positive_normal(side * eta, 1) * self.answered

    def draw_abilities(self) -> None:
        """Step 3. z + d = a theta + error is a regression. Times inform ability through m alone."""
        m, v = self._person_prior(0, self.tau)
        self.theta = self._normal(
            m, v, (self.answered * (self.z + self.d)) @ self.a, self.answered @ self.a**2
        )

    def draw_slopes_and_intercepts(self) -> None:
        """Step 4. Each item's regression of z on X = (theta, -1), truncated to a > 0."""
        x, (m, v) = np.column_stack([self.theta, -np.ones_like(self.theta)]), self._item_prior(A, D)
        covariance = np.linalg.inv(np.linalg.inv(v) + np.einsum("ji,jk,jl->ikl", self.answered, x, x))
        mean_a, mean_d = np.einsum("ikl,il->ki", covariance, m @ np.linalg.inv(v) + self.z.T @ x)
        (aa, ad), (_, dd) = covariance.T
        self.a[:] = self._positive_normal(mean_a, np.sqrt(aa))
        self.d[:] = self.rng.normal(mean_d + ad / aa * (self.a - mean_a), np.sqrt(dd - ad**2 / aa))

    def draw_guessing(self) -> None:
        """Step 5. c is Beta: count the lucky and the unlucky among those who did not know."""
        if isinstance(prior := self.priors.guessing, tuple):
            lucky, unlucky = (self.u & ~self.w).sum(axis=0), (self.answered & ~self.u).sum(axis=0)
            self.c = self.rng.beta(prior[0] + lucky, prior[1] + unlucky)

    def draw_speeds(self) -> None:
        """Step 6. Each time measures tau as beta - y, with precision alpha^2."""
        (m, v), weight = self._person_prior(1, self.theta), self.timed * self.alpha**2
        self.tau = self._normal(m, v, (weight * (self.beta - self.y)).sum(axis=1), weight.sum(axis=1))

    def draw_time_intensities(self) -> None:
        """Step 7. Likewise, each time measures beta as y + tau."""
        (m, v), weight = self._item_prior(BETA), self.timed * self.alpha**2
        evidence = (weight * (self.y + self.tau[:, None])).sum(axis=0)
        self.beta[:] = self._normal(m[:, 0], v[0, 0], evidence, weight.sum(axis=0))

    def draw_time_discriminations(self) -> None:
        """Step 8. A random-walk Metropolis step for alpha. A rejection keeps the old value: no second try."""
        (m, v), n = self._item_prior(ALPHA), self.timed.sum(axis=0)
        squares = (self.timed * (self.y - self.beta + self.tau[:, None]) ** 2).sum(axis=0)
        proposal = self.rng.normal(self.alpha, np.sqrt(0.05))
        both = np.array([self.alpha, np.where(proposal > 0, proposal, self.alpha)])
        old, new = n * np.log(both) - both**2 * squares / 2 - (both - m[:, 0]) ** 2 / (2 * v[0, 0])
        self.alpha[:] = np.where(np.log(self.rng.random(len(n))) < new - old, both[1], both[0])

    def draw_population(self) -> None:
        """Step 9. With var(theta) = 1, Sigma_P follows from the regression of tau on theta."""
        xi = np.column_stack([self.theta, self.tau])
        (s11, s12), (_, s22) = self.priors.person_scale + xi.T @ xi
        residual = (s22 - s12**2 / s11) / self.rng.chisquare(self.priors.person_df + len(xi))
        slope = self.rng.normal(s12 / s11, np.sqrt(residual / s11))
        self.sigma_p = np.array([[1, slope], [slope, slope**2 + residual]])

    def draw_item_domain(self) -> None:
        """Step 10. The items are a sample from Normal(mu_I, Sigma_I), whose prior is conjugate."""
        prior, n, mean = self.priors, len(self.psi), self.psi.mean(axis=0)
        scale = prior.item_scale + (self.psi - mean).T @ (self.psi - mean)
        scale += prior.kappa * n / (prior.kappa + n) * np.outer(mean - self.mu_0, mean - self.mu_0)
        self.sigma_i = stats.invwishart.rvs(prior.item_df + n, scale, random_state=self.rng)
        centre = (prior.kappa * self.mu_0 + n * mean) / (prior.kappa + n)
        self.mu_i = self.rng.multivariate_normal(centre, self.sigma_i / (prior.kappa + n), method="cholesky")

    def _person_prior(self, trait: int, other: NDArray) -> tuple[NDArray, float]:
        """m and v of ability (0) or speed (1), given the other."""
        slope = self.sigma_p[0, 1] / self.sigma_p[1 - trait, 1 - trait]
        return slope * other, self.sigma_p[trait, trait] - slope * self.sigma_p[0, 1]

    def _item_prior(self, *columns: int) -> tuple[NDArray, NDArray]:
        """m for each item, and the matrix v, of some columns of psi given the rest."""
        precision = np.linalg.inv(self.sigma_i)[:, columns]
        v = np.linalg.inv(precision[columns, :])
        return self.psi[:, columns] - (self.psi - self.mu_i) @ precision @ v, v

    def _normal(self, m: NDArray, v: float, evidence: NDArray, information: NDArray) -> NDArray:
        """Draw from Normal(m, v) times a normal likelihood: precisions add, as do weighted means."""
        precision = 1 / v + information
        return self.rng.normal((m / v + evidence) / precision, precision**-0.5)

    def _positive_normal(self, mean: NDArray, sd: NDArray | float) -> NDArray:
        """Draw from a normal truncated at 0 by inverting its log cdf, which is safe in the tails."""
        log_uniform = -self.rng.standard_exponential(mean.shape)
        return mean - sd * special.ndtri_exp(log_uniform + special.log_ndtr(mean / sd))


def sample(
    responses: ArrayLike,
    seconds: ArrayLike,
    priors: PaperPriors = PaperPriors(),
    *,
    draws: int = 2000,
    tune: int = 500,
    seed: int | None = None,
) -> dict[str, NDArray]:
    """Run one chain, drop `tune` sweeps, and return `draws` values of each unknown under its symbol."""
    chain = PaperChain(responses, seconds, priors, np.random.default_rng(seed))
    names, kept = ("theta", "tau", "a", "d", "c", "alpha", "beta", "sigma_p", "mu_i", "sigma_i"), []
    for done in range(tune + draws):
        chain.sweep()
        if done >= tune:
            kept.append({name: getattr(chain, name).copy() for name in names})
    return {name: np.array([draw[name] for draw in kept]) for name in names}
