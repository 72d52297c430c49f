"""The options of `irtempo fit` that choose the model and the sampler, and their meaning in Python."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import typer

from irtempo.cli.parts import parse_part, parse_plugin, parse_priors, parse_value
from irtempo.errors import DataError, listed

if TYPE_CHECKING:
    from irtempo.bank import ItemBank
    from irtempo.data import ResponseData
    from irtempo.model import Model
    from irtempo.other_models import Standalone
    from irtempo.samplers.base import Sampler


def of_model(metavar: str, text: str) -> Any:
    """An option under the heading of the model."""
    return typer.Option(metavar=metavar, help=text, rich_help_panel="The model", show_default=False)


def of_sampler(metavar: str, text: str) -> Any:
    """An option under the heading of the sampler."""
    return typer.Option(metavar=metavar, help=text, rich_help_panel="The sampler", show_default=False)


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The text of each option, or None where it was not given."""

    model: str | None
    response: str | None
    time: str | None
    guessing: str | None
    term: list[str] | None
    population: str | None
    item_domain: str | None
    coordinates: str | None
    item_covariate: list[str] | None
    family: str | None
    covariate: list[str] | None
    group: list[str] | None
    shape: str | None
    weights: str | None
    clusters: str | None
    strata: str | None
    prior: list[str] | None

    def chosen(self, anchors: "ItemBank | None") -> "Model | Standalone":
        """The whole model with its parts replaced. With anchors, their formulas are the default."""
        from irtempo.model import Model
        from irtempo.other_models import Standalone

        if self.model is not None:
            presets = {"van-der-linden-2007": Model.van_der_linden_2007}
            whole = parse_part(self.model, "--model", Standalone | Model, presets)
        elif anchors is not None:
            response, time = anchors.response or Model.response, anchors.time or Model.time
            whole = Model(response=response, time=time, terms=anchors.terms)
        else:
            whole = Model()
        if isinstance(whole, Model):
            return replace(whole, **self._first_level(whole), **self._second_level(whole))
        if given := [name for name, text in vars(self).items() if text and name != "model"]:
            raise ValueError(
                f"--{given[0].replace('_', '-')} sets a part of the framework, and the {whole.title} model "
                "lies outside it."
            )
        return whole

    def check(self, model: "Model | Standalone", data: "ResponseData") -> None:
        """Refuse ratings under the default model, and a part that was named but has no data."""
        from irtempo.model import Model

        for side, cells in {"response": data.answers.item, "time": data.times.item}.items():
            if getattr(self, side) and side in model.sides and not cells.size:
                raise DataError(f"--{side} names a model of {side}s, and the data hold none.")
        by_default = self.model is None and self.response is None and model.response == Model.response
        if by_default and (rated := data.categories > 2).any():
            raise DataError(
                f"Items {listed(data.items[rated])} have more than two categories. For ratings or part "
                "marks, add --response graded or --response partial-credit; --response mixed-format keeps "
                "guessing for the other items. If the extra codes stand for no answer, declare them with "
                "--missing-response. If they are the options that people chose, score them with --key."
            )

    def _first_level(self, model: "Model") -> dict[str, Any]:
        from irtempo.model import Pooled, Term

        texts = {"response": self.response, "time": self.time}
        parts = {side: parse_plugin(text, side) for side, text in texts.items() if text is not None}
        if self.term:
            parts["terms"] = [parse_part(text, "--term", Term) for text in self.term]
        if self.guessing is not None:
            response: Any = parts.get("response", model.response)
            if not hasattr(response, "guessing"):
                raise ValueError("--guessing needs a response model for right-or-wrong items.")
            guessing = (
                Pooled() if self.guessing.lower() == "pooled" else parse_value(self.guessing, "--guessing")
            )
            # Two or three parameters follow from the guessing; a shared discrimination does not.
            follow = {"parameters": None} if vars(response).get("parameters") in (2, 3) else {}
            parts["response"] = replace(response, guessing=guessing, **follow)
        return parts

    def _second_level(self, model: "Model") -> dict[str, Any]:
        population, domain = model.population, model.item_domain
        if self.population is not None:
            population = parse_part(self.population, "--population", type(population))
        if self.item_domain is not None:
            domain = parse_part(self.item_domain, "--item-domain", type(domain))
        columns: dict[str, Any] = {"covariates": self.covariate, "groups": self.group}
        columns |= {name: getattr(self, name) for name in ("shape", "weights", "clusters", "strata")}
        coordinates: Any = self.coordinates or domain.coordinates
        return {
            "population": replace(population, **{kind: names for kind, names in columns.items() if names}),
            "item_domain": replace(
                domain,
                coordinates=coordinates,
                covariates=self.item_covariate or domain.covariates,
                family=self.family or domain.family,
            ),
            "priors": {**model.priors, **parse_priors(self.prior or [])},
        }


def chosen_sampler(text: str, **settings: Any) -> "Sampler":
    """The sampler that `--sampler` names, with the settings that have options of their own."""
    from irtempo.samplers import import_samplers
    from irtempo.samplers.base import Sampler

    import_samplers()
    return parse_part(text, "--sampler", Sampler, **{k: v for k, v in settings.items() if v is not None})
