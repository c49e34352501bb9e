"""The options in Know-Show's temporal questions, and which of them a text names."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from stg.data.types import Query

_LISTS = (
    re.compile(
        r"^which\b.*?\bamong (.*?),? (?:starts|begins|occurs|happens|ends|and when)\b", re.I
    ),
    re.compile(r":\s*(.*?)\??$"),
    re.compile(
        r"^(?:(?:between|among|out of|of|considering) (?:the actions:? (?:of )?)?)?"
        r"(.+?)[, ]*(?:identify |determine )?\bwhich (?!is\b)",
        re.I,
    ),
)
_FILLERS = {
    "a",
    "an",
    "the",
    "some",
    "to",
    "of",
    "in",
    "into",
    "at",
    "from",
    "by",
    "with",
    "and",
    "or",
    "their",
    "his",
    "her",
    "somewhere",
    "something",
    "is",
    "which",
    "starts",
    "ends",
    "begins",
    "last",
    "first",
    "second",
    "third",
    "both",
    "end",
    "simultaneously",
    "between",
}
_PARTICLES = {"on", "off", "up", "down", "onto", "out"}
_OPPOSITES = ({"open", "clos"}, {"put", "tak"}, {"sit", "stand"})
_ORDINALS = (("second", 1), ("third", 2), ("fourth", 3), ("fifth", 4), ("la(st|ter)", -1))


def find_options(question: str) -> tuple[str, ...]:
    listed = next((found[1] for form in _LISTS if (found := form.search(question))), "")
    if re.search(r"^['\"]|['\"],?$", listed):
        parts = re.split(r"(?:,?['\"],?|,) (?:and |or )?['\"]|['\"],? (?:and|or) ", listed)
    elif ", " in listed:
        parts = re.split(r", (?:and |or )?", listed)
    else:
        parts = re.split(r" (?:and|or) (?=\w+ing\b)", listed, maxsplit=1)
    options = tuple(option for part in parts if (option := part.strip(" '\",.")))
    return options if len(options) > 1 else ()


def asked_rank(question: str) -> tuple[int, bool]:
    """The place asked for (0 is first, -1 last), and whether actions are ranked by their ends."""
    for option in find_options(question):
        question = question.replace(option, "")
    rank = next((k for word, k in _ORDINALS if re.search(rf"\b{word}\b", question, re.I)), 0)
    return rank, bool(re.search(r"\b(ends?|finish(es)?)\b", question, re.I))


def shuffle_options(query: Query, seed: int) -> Query:
    """The same question with its options in a seeded order, since their order leaks the answer."""
    options = list(query.options)
    random.Random(f"{seed} {query.text}").shuffle(options)
    rest, pieces = query.text, []
    for old, new in zip(query.options, options, strict=True):
        before, _, rest = rest.partition(old)
        pieces += [before, new]
    return replace(query, text="".join([*pieces, rest]), options=tuple(options))


def normalise(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def named_options(text: str, options: Sequence[str]) -> tuple[str, ...]:
    """The options that a text quotes or, failing that, the one that it clearly paraphrases."""
    said = f" {normalise(text)} "
    quoted = []
    for option in sorted(options, key=len, reverse=True):
        if (phrase := f" {normalise(option)} ") in said:
            quoted.append(option)
            said = said.replace(phrase, "  ")  # a shorter option inside this one is not named
    if quoted:
        return tuple(quoted)
    likeness = [_likeness(text[:500], option) for option in options]
    best = max(likeness, default=0)
    return (options[likeness.index(best)],) if best > 0 and likeness.count(best) == 1 else ()


def _likeness(text: str, option: str) -> float:
    """The share of words in common; zero unless the two can be one action on one thing."""
    ours, theirs = ([x for x in normalise(s).split() if x not in _FILLERS] for s in (text, option))
    if not ours or not theirs:
        return 0
    opposed = any(
        ours[0].startswith(a) and theirs[0].startswith(b)
        for pair in _OPPOSITES
        for a in pair
        for b in pair - {a}
    )
    if opposed or any(
        ours[1:2] == [a] and theirs[1:2] == [b] for a, b in (("on", "off"), ("off", "on"))
    ):
        return 0
    ours, theirs = ([x for x in words if x not in _PARTICLES] for words in (ours, theirs))
    shared = [any(_same_word(word, other) for other in theirs) for word in ours]
    if not any(shared[1:]) and min(len(ours), len(theirs)) > 1:
        return 0
    # A shared verb says less than a shared object.
    return (sum(shared) - 0.5 * any(shared[:1])) / max(len(ours) + len(theirs), 1)


def _same_word(a: str, b: str) -> bool:
    a, b = (re.sub(r"(ing|es|s|e)$", "", word) for word in (a, b))
    if min(len(a), len(b)) >= 3 and (a in b or b in a):
        return True
    return SequenceMatcher(None, a, b).ratio() >= 0.8
