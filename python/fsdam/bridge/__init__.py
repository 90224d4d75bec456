"""The only package that R calls. Double matrices and plain lists come in; arrays and plain lists go out."""

import warnings
from typing import Any

from fsdam.engine.machine.runtime import survive_fork
from fsdam.support.messages import Dialect, DimensionError, InputError, Notice, dialect

from .values import from_r, plain
from .verbs import VERBS

ERRORS = {"dimension": DimensionError, "input": InputError}


def call(verb: str, arguments: dict[str, Any], words: dict[str, str]) -> dict[str, Any]:
    """Run a verb. Warnings and errors come back as values, in R's `words`, for R to raise."""
    survive_fork()
    token = dialect.set(Dialect(words, first=1, column_prefix="V"))
    reply: dict[str, Any] = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            reply["value"] = plain(VERBS[verb](**{name: from_r(name, v) for name, v in dict(arguments).items()}))
        except Exception as error:
            expected = isinstance(error, InputError | FloatingPointError | MemoryError | OSError)
            kinds = [name for name, kind in ERRORS.items() if isinstance(error, kind)] or ["engine"]
            reply["error"] = {"kinds": kinds, "message": str(error) if expected else f"{type(error).__name__}: {error}"}
        finally:
            dialect.reset(token)
    notices = [str(each.message) for each in caught if each.category is Notice]
    return {
        **reply,
        "notices": notices,
        "warnings": [str(each.message) for each in caught if each.category is not Notice],
    }
