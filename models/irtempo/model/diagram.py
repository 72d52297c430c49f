"""A model's hierarchy as a picture, after Figure 1 of van der Linden (2007)."""

from typing import TYPE_CHECKING, Any

from irtempo.model.terms.base import changing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from irtempo.model.model import Model

type Box = tuple[float, float, str, list[str]]
"""Its centre, its title and its lines."""

FILLS = {2.0: "#fdf0d9", 1.0: "#e1edf7", 0.0: "#e4e4e4"}
"""By level: the second, the first and the data."""


def diagram(self: "Model") -> "Figure":
    """Draw the hierarchy: the item domain and the population, the items and persons, and the data.

    Returns a matplotlib figure, which Jupyter shows and `savefig` writes.
    """
    from matplotlib import pyplot as plt

    boxes, arrows = _layout(self)
    figure, axes = plt.subplots(figsize=(1.2 + 4.4 * len(self.sides), 5.4))
    plt.close(figure)  # or Jupyter would show it twice
    figure.subplots_adjust(0, 0, 1, 1)
    axes.set(xlim=(-1.05, 2 * len(self.sides) - 0.45), ylim=(-0.4, 2.5))
    axes.set_axis_off()
    for level, name in ((2, "Second level"), (1, "First level"), (0, "Data")):
        axes.text(-0.9, level, name, rotation=90, ha="center", va="center", color="0.4")
    frames = {key: _framed(axes, box) for key, box in boxes.items()}
    for start, end in arrows:
        style = {"arrowstyle": "-|>", "color": "0.3", "patchA": frames[start], "patchB": frames[end]}
        axes.annotate("", boxes[end][:2], boxes[start][:2], arrowprops=style, zorder=4)
    return figure


def _layout(model: "Model") -> tuple[dict[str, Box], list[tuple[str, str]]]:
    population, middle = model.population, len(model.sides) - 1
    domain = ["item_mean", "item_sd"] + ["item_correlation"] * (len(model.coordinates.labels) > 1)
    domain += ["family_sd"] * bool(model.item_domain.family)
    domain += [f"effect of {column}" for column in model.item_domain.explanatory]
    persons = ["population_speed_sd"] * ("speed_sd" in model.estimated)
    if model.traits:
        persons.append("trait_correlation")
    elif "correlation" in model.estimated:
        persons.append("ability_speed_correlation")
    persons += ["ability_shape"] * (population.shape == "flexible")
    persons += [f"effect of {column}" for column in population.covariates + population.groups]
    boxes: dict[str, Box] = {
        "domain": (middle / 2, 2, "Item domain", domain),
        "population": (1 + 1.5 * middle, 2, "Population", persons or ["standard normal"]),
    }
    arrows = []
    for place, (side, names) in enumerate(model.sides.items()):
        timed, plugin = side == "time", getattr(model, side)
        terms = [term for term in model.terms if changing([term], plugin) or not (term.changes or place)]
        traits = ["speed"] if timed else [f"ability_{name}" for name in model.dimensions] or ["ability"]
        item, person, cell = (f"{kind} {place}" for kind in ("item", "person", "cell"))
        boxes[item] = (2 * place, 1, "Each item", list(names))
        boxes[person] = (2 * place + 1, 1, "Each person", traits)
        boxes[cell] = (
            2 * place + 0.5,
            0,
            "Time" if timed else "Response",
            [type(part).__name__ for part in (plugin, *terms)],
        )
        arrows += [("domain", item), ("population", person), (item, cell), (person, cell)]
    return boxes, arrows


def _framed(axes: "Axes", box: Box) -> Any:
    x, y, title, lines = box
    shown = lines if len(lines) <= 6 else [*lines[:5], f"and {len(lines) - 5} more"]
    heading = r"$\mathbf{" + title.replace(" ", r"\ ") + "}$"
    style = {"boxstyle": "round,pad=0.6", "facecolor": FILLS[y], "edgecolor": "0.3"}
    text = "\n".join([heading, *(line.replace("$", r"\$") for line in shown)])
    return axes.text(x, y, text, ha="center", va="center", linespacing=1.4, bbox=style).get_bbox_patch()
