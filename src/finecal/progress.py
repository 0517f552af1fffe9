"""How long work tells its caller how far it has got."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""It is given the stage's name, how much of it is done, and its total if that is known."""


def no_progress(stage: str, done: int, total: int | None) -> None:
    pass
