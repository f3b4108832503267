"""Which name a mistyped one was meant to be. A wrong guess is worse than none."""

import difflib
import re
from collections.abc import Iterable


def near_miss(typed: str, known: Iterable[str]) -> str | None:
    """The known name that is one slip from `typed`, has its words in another order, or has a group before it."""
    near = [
        name
        for name in known
        if _is_slip(typed, name) or _is_slip(typed, name.rpartition(".")[2]) or _words(typed) == _words(name)
    ]
    return next(iter(difflib.get_close_matches(typed, near, n=1, cutoff=0)), None)


def _is_slip(typed: str, name: str) -> bool:
    """Case and separators are free, and so may doubled letters be."""
    plain = [re.sub(r"[\W_]", "", word.lower()) for word in (typed, name)]
    return _is_one_edit(*plain) or _is_one_edit(*(re.sub(r"(.)\1+", r"\1", word) for word in plain))


def _is_one_edit(first: str, second: str) -> bool:
    """Whether dropping at most one letter from each makes them equal. That covers a wrong letter, and two swapped."""
    if min(len(first), len(second)) < 3 or abs(len(first) - len(second)) > 1:
        return first == second
    return not _shortenings(first).isdisjoint(_shortenings(second))


def _shortenings(word: str) -> set[str]:
    return {word[:index] + word[index + 1 :] for index in range(len(word) + 1)}


def _words(name: str) -> list[str]:
    return sorted(re.findall(r"[^\W_]+", name.lower()))
