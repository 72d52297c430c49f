import json
from pathlib import Path

import pandas as pd

import irtempo as irt
from irtempo.data.io.tables import read_table

PERSONS = ["007", "7", "NA", "Zoë Núñez", "李娜", "1e3", "=A1", *(f"P{k}" for k in range(23))]
ITEMS = ["01", "1", "NA", "Größe", "1.50", "null"]


def labels(path, column):
    return list(dict.fromkeys(read_table(path)[column]))


def test_labels_reach_every_output(run):
    model = irt.Model(response=irt.NormalOgive(guessing=0.2))
    data = model.simulate(pd.DataFrame(index=PERSONS), pd.DataFrame(index=ITEMS), seed=1).data
    data.to_frame().to_csv("exam.csv", index=False)

    run("fit exam.csv --out out --guessing 0.2 --sampler gibbs --chains 2 --draws 30 --tune 20 --seed 1", 3)
    for line in (
        "audit exam.csv --out out",
        "bank out/fit.nc --out bank.json",
        "score bank.json exam.csv --out out/scores.csv",
        "person-risk bank.json exam.csv --time-allowed 200 --out out/risks.csv",
        "speededness bank.json exam.csv --out out/loads.csv",
        "forms bank.json --forms 1 --length 6 --out out/forms.csv",
        "cat replay bank.json exam.csv --rule MI --length 3 --seed 1 --out out",
        "cat exposure bank.json --max 0.9 --length 2 --persons 50 --rounds 3 --seed 1 --out out/exposure.csv",
    ):
        run(line)
    start = run(
        "cat start bank.json state.json --length 3 --exposure out/exposure.csv --seed 1", stderr=False
    )

    for name in ("persons", "audit_persons", "scores", "risks", "loads", "cat_persons"):
        assert labels(f"out/{name}.csv", "person") == PERSONS, name
    for name in ("items", "audit_items", "forms", "cat_exposure", "exposure"):
        assert sorted(labels(f"out/{name}.csv", "item")) == sorted(ITEMS), name
    assert json.loads(start)["next_item"] in ITEMS
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert all(f">{label}<" in page for label in [*PERSONS, *ITEMS])
