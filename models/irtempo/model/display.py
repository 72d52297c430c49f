"""A model's equations as text and as LaTeX. Parts write plain text only, and it is typeset here."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

type Sections = Mapping[str, Sequence[str]]

SYMBOLS = {
    "ability": r"\theta_j",
    "speed": r"\tau_j",
    "discrimination": "a_i",
    "difficulty": "b_i",
    "guessing": "c_i",
    "time_discrimination": r"\alpha_i",
    "time_intensity": r"\beta_i",
    "time_loading": r"\varphi_i",
    "seconds": "t_{ij}",
    "item_mean": r"\mu_I",
    "item_sd": r"\sigma_I",
    "item_correlation": "R_I",
    "population_speed_sd": r"\sigma_\tau",
    "ability_speed_correlation": r"\rho_{\theta\tau}",
}
"""The notation of van der Linden (2007), for item i and person j."""

_SIGNS = {"~": r"\sim", "Phi": r"\Phi", "|": r"\mid", "<": r"\lt", ">": r"\gt", "*": r"\cdot", "x": r"\times"}
_SIGNS |= {"\\": r"\backslash", "`": "'", "^": r"\wedge"} | {sign: "\\" + sign for sign in "#$%&_{}"}
_TOKEN = re.compile(r"\^(?:[\w.]+|\([^()]*\))|[^\W\d]\w*|\d[\d.]*(?:e[-+]?\d+)?|\s+|.")


class Displayed:
    """Shows a model's `equations`: as text when it is printed, and typeset in Jupyter."""

    def equations(self) -> Sections:
        """The formulas and priors, under headings."""
        raise NotImplementedError

    def __str__(self) -> str:
        return "\n".join(f"{title}\n  " + "\n  ".join(lines) for title, lines in self.equations().items())

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        """Jupyter would pass over a `_repr_pretty_` here for each dataclass's own `__repr__`."""
        return {"text/plain": str(self)}

    def _repr_markdown_(self) -> str:
        blocks = []
        for title, lines in self.equations().items():
            shown = (f"${latex(line)}$" if _is_formula(line) else _escaped(line) for line in _single(lines))
            blocks.append(f"**{_escaped(title)}**\n\n" + "\n".join(f"- {line}" for line in shown))
        if key := ", ".join(f"${SYMBOLS[name]}$ `{name}`" for name in self._symbols):
            blocks.append(f"For item $i$ and person $j$: {key}.")
        return "\n\n".join(blocks)

    def _repr_latex_(self) -> str:
        sections = {title: [*map(latex, _single(lines))] for title, lines in self.equations().items()}
        sections["Symbols"] = [rf"{SYMBOLS[name]}:\ {latex(name, plain=True)}" for name in self._symbols]
        rows = [
            f"{latex(title, plain=True) * (k == 0)} & {line}"
            for title, lines in sections.items()
            for k, line in enumerate(lines)
        ]
        return "$$\\begin{array}{ll}\n" + " \\\\\n".join(rows) + "\n\\end{array}$$"

    @property
    def _symbols(self) -> list[str]:
        formulas = " ".join(filter(_is_formula, (x for lines in self.equations().values() for x in lines)))
        return [name for name in SYMBOLS if re.search(rf"\b(log_|logit_)?{name}\b", formulas)]


def latex(line: str, *, plain: bool = False) -> str:
    r"""One line of `equations` in LaTeX's mathematics. Prose, or a `plain` line, gets no symbols.

    Examples
    --------
    >>> print(latex("ln(seconds) ~ Normal(-speed, 2^2)"))
    \mathrm{ln} ( t_{ij} ) \sim \mathrm{Normal} ( - \tau_j , 2 ^{2} )
    """
    return _typeset(line, {} if plain or not _is_formula(line) else SYMBOLS)


def without_priors(lines: Sequence[str], names: Collection[str]) -> list[str]:
    """The lines without their statements "name ~ ...", of which one line can hold several."""
    if {"ability,speed", "speed,ability"} & {name.replace(" ", "") for name in names}:
        names = [*names, "ability_speed_correlation"]
    kept = ([part for part in line.split(",  ") if part.split(" ~ ")[0] not in names] for line in lines)
    return [",  ".join(parts) for parts in kept if parts]


def _typeset(text: str, symbols: Mapping[str, str]) -> str:
    tokens, pieces = _TOKEN.findall(text.strip()), []
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        scale, _, name = token.partition("_")
        if token.isspace():
            between_words = (before[-1].isalnum() or before in ");:") and (after[0].isalnum() or after == "(")
            pieces += [r"\quad"] if len(token) > 1 else [r"\;"] * between_words
        elif token in symbols or token in _SIGNS:
            pieces.append(symbols.get(token) or _SIGNS[token])
        elif scale in ("log", "logit") and name in symbols:
            pieces.append(rf"\mathrm{{{'ln' if scale == 'log' else scale}}}\,{symbols[name]}")
        elif token[0] == "^":
            pieces.append("^{" + _typeset(token[1:].strip("()"), symbols) + "}")
        elif (token[0].isalpha() and len(token) > 1) or "_" in token:
            pieces.append(r"\mathrm{" + token.replace("_", r"\_") + "}")
        else:
            pieces.append(token)
    return " ".join(pieces)


def _single(lines: Sequence[str]) -> list[str]:
    return [part.strip() for line in lines for part in line.splitlines()]


def _is_formula(line: str) -> bool:
    return bool(re.search(r"[~=^]", line))


def _escaped(text: str) -> str:
    """Text that Markdown leaves as it is."""
    return re.sub(r"[\\`*_\[\]<>$#&!|]", lambda sign: f"&#{ord(sign[0])};", text)
