"""Which column plays which role. A name proposes a column, and its values confirm or refute it."""

from collections.abc import Hashable
from typing import NoReturn

import numpy as np

from irtempo.advice import joined, use
from irtempo.data.io.draft import Draft
from irtempo.data.io.relations import (
    acts_as_key,
    agree,
    counts_up,
    crossed_columns,
    proportional,
    repeats,
    same_groups,
)
from irtempo.data.io.values import Values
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
            clocks = [name for name in rivals if draft.sample[name].kind == "stamps"]
            advice = use(start=clocks[0], end=clocks[1]) if len(clocks) == 2 else _either(role, rivals)
            draft.doubt("columns", message + f"{listed(rivals)}, pass " + advice + ".", rivals)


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
            items = [name for name in items if 2 * repeats(self.table, name) >= len(self.table)] or items
        if persons and len(items) > 1 and not self.draft.rules.repeated:
            twice = {name: min(repeats(self.table, one, name) for one in persons) for name in items}
            items = [name for name in items if 2 * twice[name] < len(self.table)] or items
        persons, items = _best_named("person", persons), _best_named("item", items)
        if len(persons) * len(items) > 1:
            pairs = {(p, i): repeats(self.table, p, i) for p in persons for i in items if p != i}
            best = [pair for pair, count in pairs.items() if count == min(pairs.values())]
            persons, items = (list(dict.fromkeys(names)) for names in zip(*best, strict=True))
        for role, names in (("person", persons), ("item", items)):
            rivals = [name for name in names[1:] if not same_groups(self.table, names[0], name)]
            if rivals and plain(names[0]) not in CERTAIN:
                close_call(role, [names[0], *rivals])
            if names:
                self.roles[role] = names[0]
        if {"person", "item"} <= self.roles.keys() and not self.draft.rules.repeated:
            for role, other in (("person", "item"), ("item", "person")):
                if self.draft.is_open(role):
                    self._doubt_few_labels(role, self.roles[role], self.roles[other])

    def _doubt_few_labels(self, role: str, own: Hashable, other: Hashable) -> None:
        """Refuse a column of few labels, such as blocks, if a column of text would tell every row apart."""
        few = 2 if role == "person" or plain(own) in CERTAIN else 12
        if len(self.sample[own].distinct) > few or 2 * repeats(self.table, own, other) < len(self.table):
            return
        texts = [
            name for name in self.free if self.sample[name].kind == "text" and not self.table[name].is_unique
        ]
        if rivals := [name for name in texts if not repeats(self.table, name, other)]:
            close_call(role, [*rivals, own])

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
        named, marks = marks, _best_named("mark", [name for name in marks if self._may_be_mark(name)])
        marks = [name for name in marks if sample[name].kind == "codes"] or marks  # not a mean so far
        if named and not (marks or answers or scoring):
            marks = named[:1]
            rivals = [name for name in self.free if sample[name].binary and self._may_be_mark(name)]
            if rivals and not sample[named[0]].binary:
                close_call(
                    "response", [*rivals, named[0]], f": '{named[0]}' does not look like one item's marks"
                )
        if answers and (scoring or not marks):
            self._take_answer(answers)
        elif marks:
            self._take_mark(marks, answers)

    def _may_be_mark(self, name: Hashable) -> bool:
        """Not text, nor a person's total or running score, nor an item's key or full marks."""
        values = self.sample[name]
        if values.kind not in ("codes", "amounts"):
            return False
        if "person" in self.roles and counts_up(self.sample, name, self.roles["person"]):
            return False
        return not (self.follows(name, "person") or self.follows(name, "item"))

    def _take_mark(self, marks: list[Hashable], answers: list[Hashable]) -> None:
        sample, mark = self.sample, marks[0]
        if rivals := [name for name in marks[1:] if not agree(sample[mark], sample[name])]:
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
        if "key" not in self.roles and {"person", "item"} <= self.roles.keys():
            self._doubt_answer(answer)

    def _doubt_answer(self, answer: Hashable) -> None:
        """Refuse to take answers for marks, where a column under any name acts as their mark or their key."""
        sample, roles = self.sample, self.roles
        for name in self.free:
            varies = sample[name].binary and not self.follows(name, "item")
            recoded = varies and sample[answer].kind != "text" and sample.follows(name, answer)
            if varies and not recoded and self._marks(name, answer):
                close_call("response", [name, answer], f": '{name}' looks like the mark for '{answer}'")
        for name in self.free:
            if acts_as_key(sample, name, answer, roles["person"], roles["item"]):
                raise DataError(
                    f"The column '{name}' looks like the key to '{answer}'. To score by it pass "
                    + use(key=name)
                    + "; if the responses are scored already, "
                    + use(response=answer)
                    + "."
                )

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
            if rivals := [name for name in names[1:] if not proportional(sample[names[0]], sample[name])]:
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
