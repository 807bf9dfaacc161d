"""Disposable data in Redis, for several machines."""

import contextlib
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from proxy.core.errors import ConfigError, StoreUnavailable
from proxy.stores.disposable import DisposableStore

_PATIENCE = 1
_ROOT = "ctxmode:"


class RedisStore(DisposableStore[Any]):
    """Its size is for the server's `maxmemory` to limit."""

    def __init__(self, url: str, name: str) -> None:
        super().__init__(name)
        self._prefix = f"{_ROOT}{name}:"
        try:
            self._client = redis.Redis.from_url(
                url,
                socket_timeout=_PATIENCE,
                socket_connect_timeout=_PATIENCE,
                retry=Retry(NoBackoff(), 0),
            )
        except ValueError:
            raise ConfigError("redis_url: expected a URL such as redis://HOST:6379/0") from None

    def neighbours(self) -> list[str]:
        with self._backend() as client:
            return list({key.split(":")[0] for key in _scan(client, _ROOT, "")})

    def close(self) -> None:
        self._client.close()

    @contextlib.contextmanager
    def _backend(self) -> Iterator[Any]:
        try:
            yield self._client
        except (redis.RedisError, OSError) as error:
            # A pipeline's errors quote the command, with its value, before the cause.
            cause = str(error).rpartition("caused error: ")[2].rstrip(".")
            raise StoreUnavailable(f"Redis cannot be used: {cause}.") from None

    def _get_many(self, client: Any, keys: Sequence[str]) -> list[bytes | None]:
        return list(client.mget([self._prefix + key for key in keys]))

    def _put_many(self, client: Any, values: Mapping[str, bytes], lifetime: float | None) -> None:
        with client.pipeline() as together:
            for key, value in values.items():
                together.set(self._prefix + key, value, px=_milliseconds(lifetime))
            together.execute()

    def _add(self, client: Any, key: str, value: bytes, lifetime: float | None) -> bool:
        return bool(client.set(self._prefix + key, value, px=_milliseconds(lifetime), nx=True))

    def _delete(self, client: Any, key: str) -> None:
        client.delete(self._prefix + key)

    def _count(self, client: Any, key: str, amount: int, lifetime: float) -> tuple[int, float]:
        key = self._prefix + key
        with client.pipeline() as together:
            together.set(key, 0, px=_milliseconds(lifetime), nx=True).incrby(key, amount).pttl(key)
            _, total, left = together.execute()
        return total, left / 1000

    def _keys(self, client: Any, prefix: str) -> Iterator[str]:
        return _scan(client, self._prefix, prefix)

    def _wipe(self, client: Any) -> None:
        """Redis's own snapshots, if it makes any, are beyond our reach."""


def _scan(client: Any, root: str, prefix: str) -> Iterator[str]:
    pattern = re.sub(r"[*?\[\]\\]", r"\\\g<0>", root + prefix) + "*"
    # A scan may give a key more than once.
    return (key.decode().removeprefix(root) for key in set(client.scan_iter(pattern, 1000)))


def _milliseconds(lifetime: float | None) -> int | None:
    return None if lifetime is None else max(math.ceil(lifetime * 1000), 1)
