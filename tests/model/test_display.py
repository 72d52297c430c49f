"""How models show themselves: equations, diagram and help."""

import inspect
import re

import pytest
from IPython.core.formatters import DisplayFormatter
from matplotlib.mathtext import MathTextParser

import irtempo as irt
from irtempo.model import Part, ResponseModel, TimeModel
from irtempo.model.display import latex

OURS = [kind for kind in Part.registry.values() if not (kind.user_defined or inspect.isabstract(kind))]


def test_jupyter_gets_the_papers_notation_and_a_terminal_gets_text():
    shown = DisplayFormatter().format(irt.Model())[0]

    assert shown["text/plain"] == str(irt.Model())
    for form in ("text/markdown", "text/latex"):
        assert r"\Phi ( a_i \; ( \theta_j - b_i ) )" in shown[form]
        assert r"\mathrm{Normal} ( \beta_i - \tau_j , 1 / \alpha_i ^{2} )" in shown[form]
    assert r"$\alpha_i$ `time_discrimination`" in shown["text/markdown"]


def test_the_equations_of_every_plugin_are_valid_latex():
    kinds = [k for k in OURS if issubclass(k, ResponseModel | TimeModel) and k is not irt.Multidimensional]
    for line in {kind().equations()[0] for kind in kinds}:
        MathTextParser("path").parse(f"${latex(line)}$")


def test_a_users_plain_equations_are_shown_and_stay_text(monkeypatch):
    monkeypatch.setattr(Part, "registry", dict(Part.registry))

    class Mine(irt.Lognormal):
        def equations(self):
            return ["seconds ~ my_own{50% & $1}", "<script>alert(1)</script>"]

    shown = irt.Model(time=Mine())._repr_markdown_()
    assert r"$t_{ij} \sim \mathrm{my\_own} \{ 50 \% \& \$ 1 \}$" in shown
    assert "<script" not in shown


@pytest.mark.parametrize(
    ("model", "present", "absent"),
    [
        (irt.Model(), {"guessing", "speed", "ability_speed_correlation", "Lognormal"}, set()),
        (irt.Model(response=None, time=irt.Weibull()), {"time_shape", "population_speed_sd"}, {"ability"}),
    ],
)
def test_the_diagram_has_the_models_own_parameters(model, present, absent):
    lines = {line for text in model.diagram().axes[0].texts for line in text.get_text().splitlines()}
    assert present <= lines
    assert not absent & lines


@pytest.mark.parametrize(
    "name",
    ["NUTS", "Gibbs", "Laplace", *(k.__name__ for k in OURS if k.__module__.startswith("irtempo.model."))],
)
def test_help_lists_every_setting(name):
    kind = getattr(irt, name)
    listed = re.findall(r"^\S.*(?=\n    )", inspect.getdoc(kind), flags=re.MULTILINE)

    assert {*inspect.signature(kind).parameters} <= {*re.findall(r"\w+", " ".join(listed))}


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        (lambda: irt.Model(guessing=0), "Model(response=irt.NormalOgive(guessing=0))"),
        (lambda: irt.Model(groups="school"), "Model(population=irt.Population(groups='school'))"),
        (lambda: irt.Model(irt.Logistic()), "Model(response=irt.Logistic(...))"),
        (lambda: irt.Model(irt.Cox()), "Model(time=irt.Cox(...))"),
        (lambda: irt.Model(irt.Model().simulate(5, 3).data), "irt.calibrate(data, model)"),
        (lambda: irt.NUTS(samples=5), "Its settings are 'chains', 'draws'"),
    ],
)
def test_a_likely_slip_names_the_right_call(slip, advice):
    with pytest.raises(TypeError, match=re.escape(advice)):
        slip()
