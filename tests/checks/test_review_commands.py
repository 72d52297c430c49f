from pathlib import Path

import pandas as pd
import pytest

import irtempo as irt
from irtempo import checks, plots


@pytest.fixture
def files(exam, run):
    def edit(options, logs):
        options[1], logs[1] = options[3], logs[3]

    bank, data = exam(120, 20, edit=edit, key=False)
    bank.save("bank.json")
    data.to_frame().to_csv("exam.csv", index=False)
    data.covariates.rename_axis("id").to_csv("people.csv")
    return bank, data


def test_each_command_writes_the_tables_of_python(files, run, monkeypatch):
    monkeypatch.setattr("irtempo.plots.style.Plot.savefig", lambda _, path, **__: path.write_text("a plot"))
    given = "bank.json exam.csv --persons-file people.csv --out results"

    assert "like '3'" in run(f"security {given} --centre centre")
    assert "Alpha is" in run(f"review {given} --group group")
    run(f"dif {given} --group group --reference b --no-purify")

    expected = checks.dif(*files, group="group", reference="b", purify=False).table
    assert pd.read_csv("results/fairness_dif.csv")["mh_delta"].tolist() == pytest.approx(
        expected["mh_delta"].tolist(), rel=1e-5
    )
    assert set(pd.read_csv("results/security_cases.csv")["person"]) == {1, 3}
    written = {path.name for path in Path("results").iterdir()}
    assert {
        "review_dif.csv",
        "review_wright_map.png",
        "security_similarity.png",
        "fairness_dif.png",
    } <= written
    run(f"review {given}")
    assert not Path("results/review_dif.csv").exists()


def test_slips_are_explained(files, run):
    assert "--group" in run("dif bank.json exam.csv", 1)
    assert "name the FILE" in run("review bank.json", 1)
    assert "no covariate or column 'site'" in run("security bank.json exam.csv --centre site", 1)


def test_a_saved_fit_takes_a_table_of_persons(fit, run):
    fit.save("fit.nc")
    pd.DataFrame({"id": fit.data.persons, "sex": ["f", "m"] * 150}).to_csv("people.csv", index=False)

    assert "No item stands out for 'm'" in " ".join(
        run("dif fit.nc --persons-file people.csv --group sex").split()
    )
    assert "only --persons-file" in run("review fit.nc --time-unit ms", 1)


def test_the_wright_map_counts_everybody_and_names_the_items(files):
    persons, items = plots.wright_map(*files).axes

    assert sum(bar.get_width() for bar in persons.patches) == 120
    assert sorted(int(label) for row in items.texts for label in row.get_text().split()) == list(range(20))
    with pytest.raises(TypeError, match="'dif'"):
        plots.dif(files[0])
    with pytest.raises(irt.plots.NothingToPlot, match="no class"):
        plots.compromised_items(checks.compromised_items(*files))
