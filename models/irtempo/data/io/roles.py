"""Which column plays which role. A name proposes a column, and its values confirm or refute it."""

from collections.abc import Hashable, Iterable
from itertools import permutations
from typing import NoReturn

import numpy as np
import pandas as pd

from irtempo.advice import joined, use
from irtempo.data.io.draft import Draft
from irtempo.data.io.values import Sample, Values
from irtempo.data.names import CERTAIN, HINT, POSITION, candidates, plain, rank
from irtempo.errors import DataError, listed

type Roles = dict[str, Hashable]


def find_roles(draft: Draft) -> Roles:
    """The column of a long table for each role that has one; a close call is refused."""
    finder = _Finder(draft)
    finder.find_labels()
    finder.find_response()
    finder.find_time()
    roles = finder.roles
    if (
        "person" not in roles
        or "item" not in roles
        or not roles.keys() & {"response", "time", "start", "end"}
    ):
        finder.ask_for_names()
    return roles


def missing_roles(draft: Draft, roles: Roles) -> None:
    """Say so where the responses or times may lie in a column that was not taken for them."""
    free = [name for name in draft.table if name not in roles.values() and plain(name) not in POSITION]
    for role, found in (("response", {"response"}), ("time", {"time", "start", "end"})):
        if roles.keys() & found or not draft.is_open(role):
            continue
        if rivals := [name for name in free if rank(role, name) or _could_hold(role, draft.sample[name])]:
            message = f"No column is recognised as the {role}, so the data have no {role}s. If they are in "
            draft.doubt("columns", message + f"{listed(rivals)}, pass " + _either(role, rivals) + ".", rivals)


def crossed_columns(sample: Sample, names: Iterable[Hashable]) -> tuple[Hashable, Hashable] | None:
    """Two columns that look like persons and items: both repeat, and together they tell the rows apart."""
    names = [name for name in names if not (sample[name].numeric % 1).any()][:12]
    counts = {name: sample.table[name].nunique() for name in names}
    size = len(sample.table)
    for person, item in permutations(names, 2):
        repeat = size >= 6 and max(counts[person], counts[item]) <= size / 2
        if repeat and counts[person] * counts[item] >= size and not _repeats(sample.table, person, item):
            return person, item
    return None


def close_call(role: str, names: list[Hashable], why: str = "") -> NoReturn:
    """Refuse to choose among columns."""
    raise DataError(
        f"The columns {listed(names)} could each be the {role}{why}. Choose with "
        + _either(role, names)
        + "."
    )


def _could_hold(role: str, values: Values) -> bool:
    if role == "response":
        return values.kind in ("codes", "text")
    return values.kind in ("amounts", "stamps") or bool(values.numeric.max(initial=0) > 2)


def _either(role: str, names: list[Hashable]) -> str:
    return joined(" or ", [use(**{role: name}) for name in names[:4]])


def _repeats(table: pd.DataFrame, *names: Hashable) -> int:
    return int(table.duplicated(list(names)).sum())


def _same_groups(table: pd.DataFrame, one: Hashable, other: Hashable) -> bool:
    return _repeats(table, one) == _repeats(table, other) == _repeats(table, one, other)


class _Finder:
    """The steps of `find_roles`, each of which adds to `roles`."""

    def __init__(self, draft: Draft) -> None:
        self.draft, self.table, self.sample = draft, draft.table, draft.sample
        named = {role: draft.named(role) for role in ("person", "item", "response", "time", "start", "end")}
        named["status"] = draft.named("status")
        if isinstance(key := draft.rules.key, str) and key in self.table:
            named["key"] = key
        self.roles: Roles = {role: name for role, name in named.items() if name is not None}

    @property
    def free(self) -> list[Hashable]:
        return [name for name in self.table.columns if name not in self.roles.values()]

    def options(self, role: str) -> list[Hashable]:
        return [self.roles[role]] if role in self.roles else candidates(role, self.free)

    def follows(self, name: Hashable, role: str) -> bool:
        return role in self.roles and self.sample.follows(name, self.roles[role])

    def find_labels(self) -> None:
        """Persons and items: the best named columns that repeat, and that together tell most rows apart."""
        persons, items = self.options("person"), self.options("item")
        if len(persons) > 1:  # not one that counts the rows, nor one such as subject = Maths
            counts = {name: self.table[name].nunique() for name in persons}
            persons = [name for name in persons if counts[name] < len(self.table)] or persons
            persons = [name for name in persons if counts[name] > 1] or persons
        if len(items) > 1:
            items = [name for name in items if len(self.sample[name].distinct) > 1] or items
        if persons and len(items) > 1 and not self.draft.rules.repeated:
            repeats = {name: min(_repeats(self.table, one, name) for one in persons) for name in items}
            items = [name for name in items if 2 * repeats[name] < len(self.table)] or items
        persons, items = _best_named("person", persons), _best_named("item", items)
        if len(persons) * len(items) > 1:
            pairs = {(p, i): _repeats(self.table, p, i) for p in persons for i in items if p != i}
            best = [pair for pair, count in pairs.items() if count == min(pairs.values())]
            persons, items = (list(dict.fromkeys(names)) for names in zip(*best, strict=True))
        for role, names in (("person", persons), ("item", items)):
            rivals = [name for name in names[1:] if not _same_groups(self.table, names[0], name)]
            if rivals and plain(names[0]) not in CERTAIN:
                close_call(role, [names[0], *rivals])
            if names:
                self.roles[role] = names[0]
        if self.draft.is_open("person") and {"person", "item"} <= self.roles.keys():
            self._doubt_lone_person(self.roles["person"], self.roles["item"])

    def _doubt_lone_person(self, person: Hashable, item: Hashable) -> None:
        """Refuse a column of one or two labels, if a column of text would tell every row apart."""
        if (
            self.draft.rules.repeated
            or len(self.sample[person].distinct) > 2
            or not _repeats(self.table, person, item)
        ):
            return
        texts = [
            name for name in self.free if self.sample[name].kind == "text" and not self.table[name].is_unique
        ]
        if rivals := [name for name in texts if not _repeats(self.table, name, item)]:
            close_call("person", [*rivals, person])

    def find_response(self) -> None:
        """The mark, if there is one; otherwise the answer given, with its key."""
        sample, roles = self.sample, self.roles
        scoring = self.draft.rules.key is not None
        if self.draft.columns.response is None:
            return
        if "response" in roles:
            if not scoring and not rank("mark", roles["response"]) and not sample[roles["response"]].binary:
                self._find_key()
            return
        answers = _best_named("answer", candidates("answer", self.free))
        marks = [name for name in candidates("mark", self.free) if not rank("key", name)]
        if not answers and not scoring:
            marks = [name for name in marks if self._may_be_mark(name)] or marks[:1]
        else:
            marks = [name for name in marks if self._may_be_mark(name)]
        marks = _best_named("mark", marks)
        if answers and (scoring or not marks):
            self._take_answer(answers)
        elif marks:
            self._take_mark(marks, answers)

    def _may_be_mark(self, name: Hashable) -> bool:
        """Not text, nor a person's total, nor an item's key or full marks."""
        values = self.sample[name]
        if values.kind not in ("codes", "amounts"):
            return False
        return not (self.follows(name, "person") or self.follows(name, "item"))

    def _take_mark(self, marks: list[Hashable], answers: list[Hashable]) -> None:
        sample, mark = self.sample, marks[0]
        if rivals := [name for name in marks[1:] if not _agree(sample[mark], sample[name])]:
            close_call("response", [mark, *rivals], ", and they disagree")
        for answer in answers:
            if sample[answer].kind != "codes" or self._marks(mark, answer):
                continue
            if rank("mark", mark) == HINT:  # such as previous_correct
                return self._take_answer(answers)
            if plain(answer) in CERTAIN and sample[answer].entries != sample[mark].entries:
                close_call("response", [mark, answer], ", and they disagree")
        self.roles["response"] = mark
        return None

    def _marks(self, mark: Hashable, answer: Hashable) -> bool:
        """Whether one column is what a key would make of another."""
        return "item" in self.roles and self.sample.follows(mark, self.roles["item"], answer)

    def _take_answer(self, answers: list[Hashable]) -> None:
        sample = self.sample
        answers = [name for name in answers if not self.follows(name, "item")] or answers  # "answer": a key
        answer = self.roles["response"] = answers[0]
        rivals = [name for name in answers[1:] if sample[name].entries != sample[answer].entries]
        if rivals and plain(answer) not in CERTAIN:
            close_call("response", [answer, *rivals], ", and they disagree")
        if self.draft.rules.key is not None:
            return
        self._find_key()
        if "key" in self.roles and sample[answer].binary and plain(answer) in CERTAIN:
            key = self.roles["key"]
            raise DataError(
                f"The column '{answer}' could hold marks, or answers that '{key}' is to score. To score them "
                "pass " + use(key=key) + "; if they are marks, " + use(response=answer) + "."
            )
        if "key" not in self.roles:
            for name in self.free:
                varies = sample[name].binary and not self.follows(name, "item")
                recoded = varies and sample[answer].kind != "text" and sample.follows(name, answer)
                if varies and not recoded and self._marks(name, answer):
                    close_call("response", [name, answer], f": '{name}' looks like the mark for '{answer}'")

            for name in self.free if not sample[answer].binary else []:
                if self._acts_as_key(name, answer):
                    raise DataError(
                        f"The column '{name}' looks like the key to '{answer}'. To score by it pass "
                        + use(key=name)
                        + "; if the responses are scored already, "
                        + use(response=answer)
                        + "."
                    )

    def _acts_as_key(self, name: Hashable, answer: Hashable) -> bool:
        """Whether a column is fixed for each item, and the answers agree with it far more than by chance."""
        own, given = self.sample[name], self.sample[answer]
        if len(own.distinct) < 2 or own.share_among(given.distinct) < 0.9:
            return False
        agree = np.mean([a is not None and a == b for a, b in zip(own.entries, given.entries, strict=True)])
        chance = sum(own.share_among({x}) * given.share_among({x}) for x in own.distinct)
        return bool(agree > chance + 0.15) and self.follows(name, "item")

    def _find_key(self) -> None:
        """A column of options that is named like a key or, if less plainly, is fixed for each item."""
        options = self.sample[self.roles["response"]].distinct
        for name in self.free:
            sure = rank("key", name) and plain(name) != "key"
            named = sure or (plain(name) in ("key", "correct", "answer") and self.follows(name, "item"))
            if named and self.sample[name].distinct and self.sample[name].share_among(options) > 0.5:
                self.roles["key"] = name
                return

    def find_time(self) -> None:
        """A column of durations; failing that, a start and an end, or a clock."""
        if self.roles.keys() & {"time", "start", "end"} or self.draft.columns.time is None:
            return
        named = candidates("time", self.free)
        times = [name for name in named if plain(name) in CERTAIN or self._may_be_time(name)]
        edges = {role: self._clocks(role) for role in ("start", "end")}
        clocks = [name for name in times if name in (*edges["start"], *edges["end"]) or self._is_clock(name)]
        edges["end"] = edges["end"] or [name for name in clocks if name not in edges["start"]]
        if durations := [name for name in times if name not in clocks]:
            self._take_duration(durations)
        elif edges["start"] and (ends := [name for name in edges["end"] if not self.follows(name, "person")]):
            for role, names in (("start", edges["start"]), ("end", ends)):
                names = [name for name in names if not self.follows(name, "person")] or names
                self.roles[role] = names[0] if len(names) == 1 else close_call(role, names)
        elif clocks:
            self.roles["time"] = clocks[0]  # its kind is asked for later

    def _may_be_time(self, name: Hashable) -> bool:
        """Not a wave, a whole test's time or an item's limit."""
        kind = self.sample[name].kind
        if rank("time", name) == HINT and kind not in ("amounts", "stamps"):
            return False
        return not (self.follows(name, "person") or self.follows(name, "item"))

    def _is_clock(self, name: Hashable) -> bool:
        return plain(name) not in CERTAIN and (
            self.sample[name].kind == "stamps" or (rank("time", name) == HINT and self._rises(name))
        )

    def _rises(self, name: Hashable) -> bool:
        steps = np.diff(self.sample[name].numeric[:100])
        return bool(steps.size >= 10 and (steps >= 0).mean() > 0.75)

    def _clocks(self, role: str) -> list[Hashable]:
        return [
            name for name in candidates(role, self.free) if self.sample[name].kind in ("amounts", "stamps")
        ]

    def _take_duration(self, names: list[Hashable]) -> None:
        sample = self.sample
        if len(names) > 1:
            certain = [name for name in names if plain(name) in CERTAIN and sample[name].kind != "blank"]
            names = certain[:1] or [name for name in names if sample[name].kind == "amounts"] or names
            if plain(names[0]) not in ("time", "t"):  # these say little
                names = _best_named("time", names)
            if rivals := [name for name in names[1:] if not _proportional(sample[names[0]], sample[name])]:
                close_call("time", [names[0], *rivals])
        name = self.roles["time"] = names[0]
        if plain(name) not in CERTAIN and len(sample[name].distinct) <= 4 < len(sample.rows) / 5:
            rivals = [other for other in self.free if sample[other].kind == "amounts"]
            if rivals := [
                other for other in rivals if plain(other) not in POSITION and self._may_be_time(other)
            ]:
                close_call("time", [*rivals, name], f": '{name}' holds only a few values")
        if rank("time", name) == HINT:
            self.draft.doubt(
                "columns", f"The times are taken from '{name}'. Confirm that with " + use(time=name) + "."
            )

    def ask_for_names(self) -> NoReturn:
        """Refuse, with the columns whose values would suit the roles that no name has filled."""
        roles, sample = self.roles, self.sample
        wanted = [role for role in ("person", "item") if role not in roles]
        known = [roles[role] for role in ("person", "item") if role in roles]
        free = sorted(self.free, key=lambda name: sample[name].kind != "text")
        guess: Roles = {}
        if crossed := crossed_columns(sample, [*known, *(free if known else self.free)]):
            others = [name for name in crossed if name not in known]
            guess = dict(zip(wanted, others, strict=True)) if len(others) == len(wanted) else {}
        for role, kind, found in (("response", "codes", {"response"}), ("time", "amounts", {"time", "end"})):
            if not roles.keys() & found and self.draft.is_open(role):
                suitable = [name for name in free if name not in guess.values() and sample[name].kind == kind]
                suitable = [name for name in suitable if plain(name) not in POSITION]
                guess |= {role: suitable[0]} if len(suitable) == 1 else {}
        if not wanted:
            wanted = ["response", "time"]
            advice = use(**guess) if guess else use(response=...) + " or " + use(time=...)
        else:
            advice = use(**dict.fromkeys(wanted, ...) | guess)
        raise DataError(
            f"None of the columns {listed(self.table.columns, 12)} is recognised as the "
            f"{' or the '.join(wanted)}. {'By their values, pass' if guess else 'Name it with'} "
            + advice
            + "."
        )


def _best_named(role: str, names: list[Hashable]) -> list[Hashable]:
    return [name for name in names if rank(role, name) == rank(role, names[0])]


def _agree(one: Values, other: Values) -> bool:
    """Whether two columns give credit on the same rows."""
    both = one.filled & other.filled
    return bool(((one.numbers[both] > 0) == (other.numbers[both] > 0)).all())


def _proportional(one: Values, other: Values) -> bool:
    """Whether two columns hold the same times, in whatever unit and rounding."""
    both = np.isfinite(one.numbers) & np.isfinite(other.numbers)
    a, b = one.numbers[both], other.numbers[both]
    return bool(np.abs(a * b.sum() - b * a.sum()).sum() <= 0.02 * a.sum() * b.sum())
