"""Steps on arrays that numpy lacks, or takes long over."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def opens_run(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Where a value differs from the one before it."""
    differs = np.empty(len(values), np.bool_)
    differs[:1], differs[1:] = True, values[1:] != values[:-1]
    return differs


def first_of_each(values: NDArray[Any]) -> NDArray[np.int64]:
    """The places at which a value first occurs, in order."""
    order = values.argsort()
    firsts = np.minimum.reduceat(order, opens_run(values[order]).nonzero()[0])
    firsts.sort()
    return firsts


def appended(table: NDArray[np.void], rows: NDArray[np.void]) -> NDArray[np.void]:
    """A table with more rows. `np.concatenate` would copy it a field at a time."""
    return np.frombuffer(b"".join([table.data, rows.data]), table.dtype)
