"""Catching the library's warnings about a user's file, so that the page can show them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

# `warnings.catch_warnings` alone would mix up the requests, since all threads share it.
_notes: ContextVar[list[str] | None] = ContextVar("notes", default=None)


@contextmanager
def diverting_warnings() -> Iterator[None]:
    """Within this, a thread can be `taking_notes`. Other warnings are shown as before."""
    show_as_before = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        notes = _notes.get()
        if notes is None or category is not UserWarning:
            show_as_before(message, category, *where, **more)
        elif str(message) not in notes:
            notes.append(str(message))

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield


@contextmanager
def taking_notes() -> Iterator[list[str]]:
    """The list fills with this thread's warnings."""
    notes: list[str] = []
    token = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(token)
