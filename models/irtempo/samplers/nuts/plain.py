"""NUTS for a model that declares itself in PyMC: nothing is integrated out, and nutpie learns the scales."""

from irtempo.other_models.standalone import RAW, StandaloneProblem
from irtempo.samplers.base import Arrays, Draws
from irtempo.samplers.nuts.density import Density
from irtempo.samplers.nuts.flat import FlatModel
from irtempo.samplers.nuts.reparameterise.whitening import Whitening


class PlainTarget(FlatModel):
    """The log posterior and the values to keep, with no change of variable."""

    def __init__(self, problem: StandaloneProblem) -> None:
        model = problem.to_pymc()
        super().__init__(
            model, {}, [x for x in (*model.free_RVs, *model.deterministics) if not x.name.endswith(RAW)]
        )

    def density(self) -> Density:
        """What the chains sample."""
        return Density(self.plain_recording(), Whitening.scattering(self.start), self.by_person)

    def draws(self, values: Arrays, stats: Arrays) -> Draws:
        """Set the persons apart from the rest."""
        persons = {name: x for name, x in values.items() if self.dims.get(name) == ("person",)}
        posterior = {name: x for name, x in values.items() if name not in persons}
        return Draws(
            posterior=posterior, dims=self.dims, coords=self.coords, stats=stats, persons=lambda: [persons]
        )
