"""What passes through a worker's pipes: bytes, after their length."""

from typing import IO

_LENGTH_BYTES = 8


def write_frame(pipe: IO[bytes], data: bytes) -> None:
    pipe.write(len(data).to_bytes(_LENGTH_BYTES))
    pipe.write(data)
    pipe.flush()


def read_frame(pipe: IO[bytes]) -> bytes:
    """Raises `EOFError` once the other end has gone."""
    return _exactly(int.from_bytes(_exactly(_LENGTH_BYTES, pipe)), pipe)


def _exactly(size: int, pipe: IO[bytes]) -> bytes:
    data = pipe.read(size)
    if len(data) < size:
        raise EOFError
    return data
