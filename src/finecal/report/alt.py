"""Altair's names, imported at first use. A run that finds its layouts kept never needs them."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from altair import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name.startswith("__"):  # Tools that inspect every module ask for these.
            raise AttributeError(name)
        return getattr(import_module("altair"), name)
