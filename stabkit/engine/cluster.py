"""Tasks on a Dask cluster. Each worker fetches the data once and keeps them for all its splits."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from stabkit import __version__
from stabkit.dataset import Dataset
from stabkit.errors import StabkitError

_CONNECT_SECONDS = 10


class Cluster:
    """`scheduler` is an address, or a `distributed.Client` that stays the caller's to close."""

    def __init__(self, scheduler: Any) -> None:
        try:
            import distributed
        except ImportError as error:
            raise StabkitError("a scheduler needs Dask: pip install 'stabkit[cluster]'") from error
        self._ours = not isinstance(scheduler, distributed.Client)
        try:
            self._client = (
                distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
                if self._ours
                else scheduler
            )
        except (OSError, ValueError, TypeError) as error:
            raise StabkitError(f"no Dask scheduler answers at {scheduler!r}: {error}") from error
        self._shipped: dict[Dataset, Any] = {}

    def map(self, work: Callable[..., Any], data: Dataset, tasks: Sequence[Any]) -> Iterator[Any]:
        """Yield `work(data, task)` for each task, as they finish."""
        import distributed

        if not self._client.nthreads():
            warnings.warn("the Dask scheduler has no workers yet; waiting for some", stacklevel=2)
        shipped = self._ship(data)
        futures = self._client.map(
            _call, [_Parcel((work, t)) for t in tasks], data=shipped, pure=False
        )
        try:
            for future in distributed.as_completed(futures, loop=self._client.loop):
                yield future.result()
                future.release()
        except (distributed.KilledWorker, distributed.client.FutureCancelledError) as error:
            reason = str(error).partition("\n")[0]
            raise StabkitError(f"the cluster failed, and a rerun resumes: {reason}") from error
        finally:
            if self._client.status == "running":
                self._client.cancel([future for future in futures if not future.done()])

    def close(self) -> None:
        self._shipped.clear()
        if self._ours:
            self._client.close()

    def _ship(self, data: Dataset) -> Any:
        # As a task, not scattered: the scheduler then has a copy, and outlives every worker.
        if data not in self._shipped:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._shipped[data] = self._client.submit(_unwrap, _Parcel(data), pure=False)
        return self._shipped[data]


class _Parcel:
    """Hides its content from Dask, which would search tuples for tasks of its own."""

    def __init__(self, content: Any) -> None:
        self.content, self.version = content, __version__


def _unwrap(parcel: _Parcel) -> Any:
    if parcel.version != __version__:
        raise StabkitError(f"a worker has stabkit {__version__}; install {parcel.version} there")
    return parcel.content


def _call(parcel: _Parcel, data: Dataset) -> Any:
    work, task = _unwrap(parcel)
    return work(data, task)
