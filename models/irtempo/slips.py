"""What users are likely to type out of habit, and the call that they want."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any, NoReturn


def _each(advice: Mapping[str, str]) -> dict[str, str]:
    return {name: text for names, text in advice.items() for name in names.split()}


IN_PACKAGE = _each(
    {
        "fit sample estimate": "To fit a model, use irt.calibrate(data).",
        "read_csv read_excel read_table read_data load_data": "irt.read(path) reads any kind of table.",
        "from_long from_wide Data": "Use irt.read(frame), irt.ResponseData.from_long or from_wide.",
        "simulate": "Use irt.Model().simulate(500, 20), or irt.cat.simulate for adaptive tests.",
        "score": "Use fit.persons for the calibrated persons, and fit.bank().score(data) for others.",
        "audit": "Use data.audit().",
        "save": "Use fit.save(path) or bank.save(path).",
        "loo": "Use irt.checks.loo(fit), or az.loo(fit.to_arviz()).",
        "compare": "Use irt.compare_models(fits), or irt.compare_samplers(one, other).",
        "summary": "A fit has the tables items, persons, correlations and hyperparameters.",
        "Bank": "Use irt.ItemBank, or fit.bank().",
        "Rasch OnePL TwoPL ThreePL": (
            "Use irt.Model(response=irt.Logistic(...)): with parameters=1 for the Rasch model, "
            "parameters=2 for the 2PL, and no setting for the 3PL."
        ),
    }
)

OF_FIT = _each(
    {
        "summary describe params parameters coef estimates": (
            "Its tables are fit.items, fit.persons, fit.correlations and fit.hyperparameters. "
            "For ArviZ's, use az.summary(fit.idata)."
        ),
        "posterior trace samples chains sample_stats": (
            "The draws are in fit.idata, as in fit.idata['posterior']. Give ArviZ and PyMC that, too."
        ),
        "log_likelihood log_prior prior posterior_predictive observed_data to_inference_data to_datatree": (
            "fit.to_arviz() has the likelihood, the priors and the predictions. Give ArviZ that."
        ),
        "loo waic aic bic": "Use irt.checks.loo(fit), irt.compare_models(fits) or az.loo(fit.to_arviz()).",
        "score scores ability abilities theta speed": (
            "fit.persons has score, ability and speed. For other persons, use fit.bank().score(data)."
        ),
        "difficulty discrimination guessing item_parameters": "The item parameters are in fit.items.",
        "converged rhat r_hat ess diagnostics": "See fit.convergence, with its .ok and .table.",
        "plot plot_trace": "The plots are in irt.plots, as in irt.plots.traces(fit).",
        "check checks": "Use irt.checks.run_all(fit).",
        "report": "Use irt.report(fit, 'report.html').",
        "simulate sample_posterior_predictive": "Use fit.predict().",
        "to_netcdf to_csv": "Use fit.save(path) for the whole fit, or fit.items.to_csv(path) for a table.",
        "to_pymc": "Use fit.model.to_pymc(fit.data).",
    }
)


def no_attribute(owner: str, name: str, advice: Mapping[str, str]) -> AttributeError:
    """Python's own error, with the right call if there is `advice` for this name."""
    return AttributeError(
        f"{owner} has no attribute {name!r}" + (f". {advice[name]}" if name in advice else "")
    )


class FitPackage(ModuleType):
    """`irtempo.fit`, whose name invites a call."""

    def __call__(self, *arguments: Any, **settings: Any) -> NoReturn:
        raise TypeError(f"irt.fit is a package. {IN_PACKAGE['fit']}")
