"""The query parameters that choose records."""

from typing import Annotated

from fastapi import Depends, Query

from proxy.archive.filter import Filter
from proxy.core.scope import stored_id
from proxy.modes.mode import canonical

_Text = Annotated[str | None, Query(max_length=1000, pattern=r"^[^\x00]*$")]
_Time = Annotated[float | None, Query(ge=0, le=2**32)]
Position = Annotated[int | None, Query(ge=0, le=2**62)]
"""A record's `seq`."""


async def _filter(
    search: _Text = None,
    mode: _Text = None,
    model: _Text = None,
    user: _Text = None,
    session: _Text = None,
    task: _Text = None,
    state: _Text = None,
    parent: _Text = None,
    conversation: _Text = None,
    warned: bool = False,
    since: _Time = None,
    until: _Time = None,
    recent: Annotated[int | None, Query(ge=1, le=2**31 - 1)] = None,
    through: Position = None,
) -> Filter:
    return Filter(
        search=search,
        mode=mode and canonical(mode),
        model=model,
        user=user and stored_id(user),
        session=session,
        task=task,
        state=state,
        parent=parent,
        conversation=conversation,
        warned=warned,
        since=since,
        until=until,
        recent=recent,
        through=through,
    )


Wanted = Annotated[Filter, Depends(_filter)]
