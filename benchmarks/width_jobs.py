"""The inputs and the jobs that `width.py` times. Only the jobs import irtempo, so cold starts pay for it."""

import json
import shutil
import sys
from dataclasses import replace
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

SIZES = {"small": (30, 20), "usual": (1000, 100), "large": (10_000, 100)}
SPARSE = {"small": (30, 20, 10), "usual": (1000, 100, 30), "large": (10_000, 1000, 30)}
"""Persons, items, and items a person. The large pool shows any cost that follows persons x items."""

SHORT_RUN = {"chains": 2, "tune": 50, "draws": 50, "cores": 1}
SHORTER_RUN = SHORT_RUN | {"chains": 1, "draws": 20}
GUESSING, LOO_DRAWS, LENGTH, LIMIT = 0.2, 40, 8, 1200


def irt():
    return import_module("irtempo")


class Case:
    """One simulated test: its files, and what they hold, which is opened on first use."""

    def __init__(self, folder, size, design, seed):
        self.folder, self.size, self.design, self.seed = Path(folder, f"{size}-{design}"), size, design, seed

    def write(self):
        """Simulate the test, and save it with a short fit and its bank."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data = data = self.simulated(self.model)
        data.to_frame().round(2).to_csv(self.folder / "long.csv", index=False)
        wide = data.wide_responses().join(data.wide_times().round(2).add_suffix("_time"))
        wide.to_csv(self.folder / "wide.csv", float_format="%g")
        fit = self.calibrate("Gibbs", **SHORT_RUN)
        fit.save(self.folder / "fit.nc")
        self.calibrate("Gibbs", seed=self.seed + 1, **SHORT_RUN).save(self.folder / "other.nc")
        fit.bank().save(self.folder / "bank.json")
        test = irt().cat.Session(fit.bank(), irt().cat.MI(), length=LENGTH)
        (self.folder / "item.json").write_text(json.dumps(test.next_item()))
        (self.folder / "session.json").write_text(test.to_json())
        self.grouped.covariates.to_csv(self.folder / "persons.csv", index=False)
        command(
            "standards {d}/bank.json --cut 0 --cuts-on ability --items {c.some_items} --out {d}/standards",
            self,
        )
        (self.folder / "form.csv").write_text("\n".join(["item", *data.items[:20]]))

    def simulated(self, model, **options):
        persons, items, given = (
            SPARSE[self.size] if self.design == "sparse" else (*SIZES[self.size], "complete")
        )
        return model.simulate(persons, items, design=given, seed=self.seed, **options).data

    def calibrate(self, sampler, seed=None, **settings):
        sampler, seed = getattr(irt(), sampler)(**settings), seed or self.seed
        return irt().calibrate(self.data, self.model, sampler=sampler, seed=seed, progress=False)

    @property
    def model(self):
        return irt().Model(response=irt().NormalOgive(guessing=GUESSING))

    @cached_property
    def data(self):
        return irt().read(self.folder / "long.csv")

    @cached_property
    def fit(self):
        return irt().load(self.folder / "fit.nc")

    @cached_property
    def bank(self):
        return irt().ItemBank.load(self.folder / "bank.json")

    @cached_property
    def grouped(self):
        rows = range(self.persons)
        table = self.data.persons.to_frame(name="id")
        return self.data.with_covariates(
            table.assign(land=[k % 2 for k in rows], weight=[1 + k % 3 for k in rows])
        )

    def open(self):
        """Open everything, so that a warm job is timed without its inputs."""
        return self.grouped, self.fit, self.bank

    @property
    def form(self):
        return self.bank.labels[:20]

    @property
    def some_items(self):
        return ",".join(self.form[:10])

    @property
    def first_item(self):
        return json.loads((self.folder / "item.json").read_text())

    @property
    def persons(self):
        return SIZES[self.size][0]

    @property
    def length(self):
        return SPARSE[self.size][2]

    @property
    def study_persons(self):
        """A study tests each person under some 200 rules."""
        return max(self.persons // 100, 2)


def tables(case):
    fit = replace(case.fit)  # a fit keeps the tables that it has made
    return fit.items, fit.correlations, fit.hyperparameters, fit.bank()


def session(case):
    """A live test, saved and resumed at every step as a web server would."""
    cat = irt().cat
    test = cat.Session(case.bank, cat.GMIT(), length=LENGTH, seed=case.seed)
    while (item := test.next_item()) is not None:
        test.record(item, response=1, time=30.0)
        test = cat.Session.from_json(test.to_json(), case.bank)


def simulation(case):
    return irt().cat.simulate(case.bank, irt().cat.GMIT(), case.persons, length=LENGTH, seed=case.seed)


def shadow_tests(case):
    rules = {"enemies": [case.form[k : k + 2] for k in range(0, 20, 2)]}
    settings = {"blueprint": rules, "max_exposure": 0.6, "length": LENGTH, "seed": case.seed}
    return irt().cat.simulate(case.bank, irt().cat.MI(), max(case.persons // 10, 3), **settings)


def tuning(case):
    return irt().cat.tune(case.bank, case.persons, v=[0.5, 1], w=[1], length=LENGTH, seed=case.seed)


def exposure(case):
    rule, settings = irt().cat.MI(), {"rounds": 3, "length": LENGTH, "seed": case.seed}
    return irt().cat.sympson_hetter(case.bank, rule, 0.6, case.persons, **settings)


def plots(case):
    """The figures that a report draws from other inputs, or not at all."""
    draw, fit = irt().plots, case.fit
    for figure in (
        draw.item_curves(fit),
        draw.person(fit, fit.data.persons[0]),
        draw.exposure(simulation(case)),
    ):
        figure.savefig("figure.png")


def short_fit(case, data=None, parts=None, *, nuts=False, **options):
    """A fit of the case's model with other `parts`. Laplace has NUTS's gradient, and needs far fewer."""
    model = replace(case.model, **parts or {})
    sampler = irt().NUTS(**SHORTER_RUN) if nuts else irt().Laplace()
    data = case.data if data is None else data
    return irt().calibrate(data, model, sampler=sampler, seed=case.seed, progress=False, **options)


def item_features(case):
    """A fit with a covariate and families of five, and as many new items predicted from it."""
    rows = range(len(case.data.items))
    table = case.data.items.to_frame(name="item").assign(
        rules=[k % 3 for k in rows], template=[k // 5 for k in rows]
    )
    domain = irt().ItemDomain(covariates=["rules"], family="template")
    short_fit(case, case.data.with_item_covariates(table), {"item_domain": domain}).predict_bank(table)


def adaptive_records(case):
    data = irt().cat.simulate(case.bank, irt().cat.ASB(), case.persons, length=case.length, seed=1).data
    with patch("irtempo.suitability._check_adaptive_records"):  # which refuses the large pool
        short_fit(case, data, {"item_domain": irt().ItemDomain(adaptive=True)})


def extension(parts, case, *, nuts=False, **options):
    """A short fit of the case's design under a model that generates it, and scores from its bank."""
    data = case.simulated(replace(case.model, **parts), **options)
    return short_fit(case, data, parts, nuts=nuts).bank().score(data)


def with_term(name, case, **settings):
    if name == "Testlets":  # of five, for a fifth of the items
        labels = case.data.items
        settings = {"column": {k: labels[k : k + 5] for k in range(0, len(labels), 25)}}
    return extension({"terms": [getattr(irt(), name)(**settings)]}, case, nuts=True)


def mixed_format(case):
    categories = [2 if k % 4 else 4 for k in range(len(case.data.items))]
    return extension({"response": irt().MixedFormat(guessing=GUESSING)}, case, categories=categories)


def of_population(case, terms=(), **settings):
    """A short fit of persons in two groups with weights, and its tables and plausible values."""
    fit = short_fit(case, case.grouped, {"terms": terms, "population": irt().Population(**settings)})
    return fit.groups if fit.model.population.groups else fit.items, fit.plausible_values(5)


def recorded_times(case, *, screens):
    """Reading and a short fit, with times that are summed over screens of five, or else rounded to 10 s."""
    frame = case.data.to_frame()
    if screens:
        options = {
            "screens": {item: k // 5 for k, item in enumerate(case.data.items)},
            "screen_time": "share",
        }
    else:
        frame["rt"], options = frame["rt"].round(-1), {"time_resolution": 10}
    short_fit(case, irt().ResponseData.from_long(frame, **options))


def check(name, case):
    options = {"suspected": case.bank.labels[::4]} if name == "preknowledge" else {}
    source = (case.bank, case.data) if name == "anchor_drift" else (case.fit,)
    return getattr(irt().checks, name)(*source, **options)


def command(line, case):
    from irtempo.cli import main

    Path("session.json").unlink(missing_ok=True)
    if line.startswith(("cat record", "cat show")):
        shutil.copy(case.folder / "session.json", "session.json")
    sys.argv = ["irtempo", *(word.format(c=case, d=case.folder) for word in line.split())]
    try:
        main()
    except SystemExit as stop:
        if stop.code not in (0, 3):  # 3: so short a run has not converged
            raise


CHECKS = (
    "run_all response_item_fit time_item_fit posterior_predictive conditional_independence speed_trend "
    "anchor_drift response_person_fit time_person_fit time_outliers rapid_guessing preknowledge "
    "ability_distribution"
)
RUN = " ".join(f"--{name} {value}" for name, value in SHORT_RUN.items())
SIMULATED = f"--length {LENGTH} --persons {{c.persons}} --seed {{c.seed}}"
COMMANDS = {
    "audit": "{d}/long.csv",
    "fit": f"{{d}}/long.csv --sampler gibbs --guessing {GUESSING} {RUN} --seed {{c.seed}} --out fit --quiet",
    "report": "{d}/fit.nc",
    "check": "{d}/fit.nc --out checks",
    "compare": f"{{d}}/fit.nc {{d}}/other.nc --draws {LOO_DRAWS}",
    "predict-items": "{d}/fit.nc {d}/form.csv --out new.csv --bank new.json",
    "plausible-values": "{d}/fit.nc --out values.csv",
    "bank": "{d}/fit.nc --out bank.json",
    "score": "{d}/bank.json {d}/long.csv --out scores.csv",
    "standards": "{d}/bank.json --cut 0 --cuts-on ability --items {d}/form.csv --out standards",
    "results": "{d}/standards/bank.json {d}/long.csv --out results",
    "link": "{d}/other.nc {d}/bank.json --out linked",
    "equate": "{d}/bank.json --items {d}/form.csv --reference {c.some_items}",
    "review": "{d}/fit.nc --out review",
    "dif": "{d}/bank.json {d}/long.csv --persons-file {d}/persons.csv --group land --out fairness",
    "security": "{d}/fit.nc --out security",
    "check-data": "{d}/bank.json {d}/long.csv",
    "limit": "{d}/bank.json --risk 0.05 --items {d}/form.csv",
    "person-risk": f"{{d}}/bank.json {{d}}/long.csv --time-allowed {LIMIT} --items {{d}}/form.csv",
    "speededness": f"{{d}}/bank.json {{d}}/long.csv --time-allowed {LIMIT}",
    "forms": f"{{d}}/bank.json --forms 2 --length {LENGTH} --tolerance 0.2 --out forms.csv",
    "panels": f"{{d}}/bank.json --stages 1-2 --length {LENGTH} --out panels",
    "cat simulate": f"{{d}}/bank.json --rule GMIT {SIMULATED}",
    "cat replay": f"{{d}}/bank.json {{d}}/long.csv --rule GMIT --length {LENGTH} --seed {{c.seed}}",
    "cat tune": f"{{d}}/bank.json --v 0.5,1 --w 1 {SIMULATED}",
    "cat exposure": f"{{d}}/bank.json --max 0.6 --rounds 3 --out exposure.csv {SIMULATED}",
    "cat study": "1 --persons {c.study_persons} --seed {c.seed}",
    "cat start": f"{{d}}/bank.json session.json --rule MI --length {LENGTH}",
    "cat record": "{d}/bank.json session.json --item {c.first_item} --response 1 --time 30",
    "cat show": "{d}/bank.json session.json",
}

FEATURES = {
    "reading": {
        "read, long": lambda case: irt().read(case.folder / "long.csv"),
        "read, wide": lambda case: irt().read(case.folder / "wide.csv"),
        "audit": lambda case: repr(case.data.audit()),
    },
    "simulation": {"Model.simulate": lambda case: case.simulated(case.model)},
    "gibbs": {"calibrate, Gibbs": lambda case: case.calibrate("Gibbs", **SHORT_RUN)},
    "nuts": {"calibrate, NUTS": partial(short_fit, nuts=True)},
    "terms": {
        name: partial(with_term, name)
        for name in ("TimeByResponse", "CrossLoadings", "SpeedTrend", "PositionEffect")
    }
    | {"SpeedTrend, quadratic": partial(with_term, "SpeedTrend", shape="quadratic")},
    "testlets": {"Testlets": partial(with_term, "Testlets")},
    "guesses": {"RapidGuessing": partial(with_term, "RapidGuessing")},
    "items": {
        "MixedFormat": mixed_format,
        "item covariates and families": item_features,
        "drift": lambda case: short_fit(case, anchors=case.bank, drift=True).items,
        "adaptive records, no bank": adaptive_records,
    },
    "population": {
        "groups": partial(of_population, groups="land"),
        "DIF": lambda case: of_population(case, [irt().DIF("land")]),
        "flexible shape": partial(of_population, shape="flexible"),
        "weights": partial(of_population, weights="weight"),
    },
    "recorded-times": {
        "rounded times": partial(recorded_times, screens=False),
        "screen times": partial(recorded_times, screens=True),
    },
    "laplace": {"calibrate, Laplace": lambda case: case.calibrate("Laplace")},
    "fit": {
        "load": lambda case: irt().load(case.folder / "fit.nc"),
        "save": lambda case: case.fit.save("fit.nc"),
        "tables and bank": tables,
        "plausible_values": lambda case: case.fit.plausible_values(5),
        "compare_samplers": lambda case: irt().compare_samplers(
            case.fit, irt().load(case.folder / "other.nc")
        ),
    },
    "scoring": {
        "score, EAP": lambda case: case.bank.score(case.data),
        "score, with times": lambda case: case.bank.score(case.data, use_times=True),
        "score, WLE": lambda case: case.bank.score(case.data, method="wle"),
    },
    "checks": {name: partial(check, name) for name in CHECKS.split()},
    "loo": {"loo": lambda case: irt().checks.loo(case.fit, draws=LOO_DRAWS)},
    "timing": {
        "time_limit": lambda case: irt().timing.time_limit(case.bank, items=case.form),
        "person_risk": lambda case: irt().timing.person_risk(case.bank, case.data, LIMIT, items=case.form),
        "speededness": lambda case: irt().timing.speededness(case.bank, case.data, LIMIT),
        "assemble": lambda case: irt().timing.assemble(case.bank, forms=2, length=LENGTH, tolerance=0.2),
    },
    "adaptive": {
        "cat.Session": session,
        "cat.simulate": simulation,
        "cat.simulate, blueprint": shadow_tests,
        "cat.tune": tuning,
        "cat.sympson_hetter": exposure,
    },
    "plots": {"three plots": plots},
    "report": {"report": lambda case: irt().report(case.fit, "report.html", time_limit=LIMIT)},
    "commands": {f"`irtempo {name}`": partial(command, f"{name} {line}") for name, line in COMMANDS.items()},
}
"""The jobs of one feature share a process, so only the first of them is also timed cold."""

WARM_ONLY = ("terms", "testlets", "guesses", "items", "population", "recorded-times")
"""Features that start as "nuts" does, and are too slow to be run twice."""
