"""The one loop: any tasks on a data set, cached, on threads, on processes or on a Dask cluster."""

import threading
import typing
import warnings
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, Self, TypeVar

import numpy as np
from joblib import Parallel, cpu_count, delayed

from stabkit import __version__, options
from stabkit._base import interrupts, limits
from stabkit._base.cache import Cache, digest
from stabkit._base.errors import StabkitError, warn
from stabkit._base.progress import Display
from stabkit.dataset import Dataset
from stabkit.learners import SUMMARY_VERSION, Learner, Summary, summarise
from stabkit.options import Flag, Progress, Scheduler, Whole
from stabkit.resampling import Split

if TYPE_CHECKING:
    from distributed import Future

_CONNECT_SECONDS = 10  # a third of Dask's own wait, since a wrong address is the usual cause
_Finished = tuple[int, Sequence[np.ndarray]]  # a task's number and its result
_Stream = Generator[_Finished, None, None]
_Content = TypeVar("_Content")


class Task(typing.Protocol):
    """One piece of work. It must be picklable, to reach another process."""

    @property
    def key(self) -> str | None:
        """A `digest` of all that the result depends on, the data too. None is never cached."""

    def __call__(self, data: Dataset) -> Sequence[np.ndarray]: ...


class Engine:
    """Where and how work runs. Nothing here changes a result. Use it in a `with` block.

    Args:
        jobs: How many tasks run at once. None or -1 means one for each core.
        cache: Whether finished tasks are read from the cache folder and written to it.
        scheduler: The address of a Dask scheduler, or a `distributed.Client`.
        progress: Whether to show progress, or a function of tasks done and their total. The
            default shows it on a terminal.
        processes: Use processes, for work that holds Python's global lock. Our trees do not.
    """

    def __init__(
        self,
        jobs: Whole | None = None,
        cache: Flag = True,
        scheduler: Scheduler | None = None,
        progress: Progress = None,
        processes: bool = False,
    ) -> None:
        count = options.parse("jobs", jobs)
        self.jobs: int = cpu_count() if count == -1 else count
        self._cache = Cache("splits") if options.flag("cache", cache) else None
        self._cluster = _Cluster(scheduler) if scheduler else None
        self._processes = processes
        self.display = Display(progress)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.display.close()
        if self._cluster:
            self._cluster.close()

    def map(
        self,
        data: Dataset,
        tasks: Sequence[Task],
        title: str,
        prepare: Sequence[Callable[[Dataset, int], object]] = (),
        known: Mapping[str, Sequence[np.ndarray]] | None = None,
    ) -> list[list[np.ndarray]]:
        """The arrays that each task returns, in order. Each is cached as soon as it is finished.

        If threads have any task to do, each of `prepare` is first called with the data and `jobs`.
        `known` has results by their keys, such as published ones, and comes before the cache.
        """
        done: dict[int, list[np.ndarray]] = {}
        for number, task in enumerate(tasks):
            if known and task.key and task.key in known:
                done[number] = list(known[task.key])
            elif self._cache and task.key and (cached := self._cache.get(task.key)):
                done[number] = cached
        left = [(number, task) for number, task in enumerate(tasks) if number not in done]
        if left and not (self._cluster or self._processes):
            for step in prepare:
                step(data, self.jobs)
        reporter = self.display.task(title, len(done), len(tasks))
        with reporter as report, closing(self._start(data, left)) as finished:
            for number, arrays in finished:
                done[number] = [np.asarray(array) for array in arrays]
                if self._cache and (key := tasks[number].key):
                    self._cache.put(key, done[number])
                report(len(done))
        return [done[number] for number in range(len(tasks))]

    def fit(
        self,
        data: Dataset,
        learner: Learner,
        splits: Sequence[Split],
        keep: int = options.OPTIONS["keep"].default,
        title: str = "fits",
    ) -> list[Summary]:
        """Fit a learner on each split, and return what is kept of each fit.

        Args:
            data: The data that the splits were drawn for.
            learner: What to fit.
            splits: The rows to train and test on.
            keep: How many of the best features each ranking keeps.
            title: The name on the progress bar.
        """
        return self.fit_each(data, {title: learner}, splits, keep)[title]

    def fit_until(
        self,
        data: Dataset,
        learner: Learner,
        splits: Sequence[Split],
        looks: Sequence[int],
        settled: Callable[[list[Summary]], bool],
        keep: int,
        title: str,
    ) -> list[Summary]:
        """`fit` on the first splits, up to the first of `looks` at which the fits have `settled`.

        The looks are fixed beforehand, so where it stops depends on no job, cluster or cache.
        """
        fits: list[Summary] = []
        for count in looks:
            fits += self.fit(data, learner, splits[len(fits) : count], keep, title)
            if count == looks[-1] or settled(fits):
                break
        return fits

    def fit_each(
        self, data: Dataset, learners: Mapping[str, Learner], splits: Sequence[Split], keep: int
    ) -> dict[str, list[Summary]]:
        """`fit` for several learners at once."""
        if not splits:
            return {name: [] for name in learners}
        self.require_memory(data, learners, len(splits), keep)
        tasks = []
        for learner in learners.values():
            for split in splits:
                key = learner.key if self._cache else None
                key = key and digest(SUMMARY_VERSION, data.fingerprint, key, keep, *split)
                tasks.append(_Fitting(learner, split, keep, key))
        shared = [learner.prepare for learner in learners.values()]
        results = iter(self.map(data, tasks, ", ".join(learners), shared))
        return {name: [Summary(*next(results)) for _ in splits] for name in learners}

    def require_memory(
        self, data: Dataset, learners: Mapping[str, Learner], n_splits: int, keep: int
    ) -> None:
        """Refuse at once a run that this machine cannot hold."""
        kept = sum(  # a `Summary` of 4-byte numbers, and its copy in the study
            4 * len(each.importances) * (2 * len(each.sizes) * keep + 2 * data.n_features)
            + len(each.sizes) * data.n_samples
            for each in learners.values()
        )
        jobs = min(self.jobs, n_splits * len(learners))
        working = max(each.working_bytes(data, jobs) for each in learners.values())
        limits.require_memory(
            n_splits * (kept + 8 * data.n_samples) + (0 if self._cluster else working),
            f"a run of {n_splits:,} splits on {data.n_samples:,} x {data.n_features:,} values",
            "use fewer --splits, --trees sizes, --methods, --jobs or features",
        )

    def _start(self, data: Dataset, tasks: list[tuple[int, Task]]) -> _Stream:
        if self._cluster and tasks:
            return self._cluster.map(data, tasks)
        return _on_this_machine(data, tasks, self.jobs, self._processes)


def looks_between(least: int, most: int) -> list[int]:
    """Counts for `Engine.fit_until`, each about a third more than the last."""
    looks = [min(least, most)]
    while looks[-1] < most:
        looks.append(min(most, looks[-1] + max(2, looks[-1] // 3)))
    return looks


def _on_this_machine(
    data: Dataset, tasks: list[tuple[int, Task]], jobs: int, processes: bool
) -> _Stream:
    """Once nobody waits, as after Ctrl-C, tasks that are running stop too."""
    abandoned = None if processes else threading.Event()  # joblib ends its processes itself
    workers = Parallel(
        max(1, min(jobs, len(tasks))),
        backend="loky" if processes else "threading",
        return_as="generator_unordered",
    )
    finished = workers(delayed(_perform)(_Parcel(task), data, abandoned) for task in tasks)
    try:
        for result in finished:  # noqa: UP028  `yield from` would close it, with a warning
            yield result
    finally:
        if abandoned:
            abandoned.set()
        with warnings.catch_warnings(action="ignore"):  # of the results that nobody took
            finished.close()


@dataclass(frozen=True)
class _Fitting:
    learner: Learner
    split: Split
    keep: int
    key: str | None

    def __call__(self, data: Dataset) -> Summary:
        return summarise(self.learner.fit(data, self.split), self.keep, self.split.seed)


class _Parcel(Generic[_Content]):
    """Hides its content from Dask, which would search tuples for tasks of its own."""

    def __init__(self, content: _Content) -> None:
        self._content = content
        self._version = __version__

    def open(self) -> _Content:
        if self._version != __version__:
            raise StabkitError(f"a worker has stabkit {__version__}; install {self._version} there")
        return self._content


def _perform(
    parcel: _Parcel[tuple[int, Task]], data: Dataset, abandoned: threading.Event | None = None
) -> _Finished:
    number, task = parcel.open()
    with interrupts.until(abandoned):
        return number, task(data)


class _Cluster:
    """Each worker fetches the data once. A client that is handed in stays the caller's to close."""

    def __init__(self, scheduler: Scheduler) -> None:
        try:
            import distributed
        except ImportError as error:
            raise StabkitError("a scheduler needs Dask: pip install 'stabkit[cluster]'") from error
        self._ours = not isinstance(scheduler, distributed.Client)
        try:
            self._client = (
                scheduler
                if isinstance(scheduler, distributed.Client)
                else distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
            )
        except (OSError, ValueError, TypeError) as error:
            raise StabkitError(f"no Dask scheduler answers at {scheduler!r}: {error}") from error
        self._shipped: dict[Dataset, Future] = {}

    def map(self, data: Dataset, tasks: list[tuple[int, Task]]) -> _Stream:
        import distributed

        if not self._client.nthreads():
            warn("the Dask scheduler has no workers yet; waiting for some")
        # As a task, not scattered: the scheduler then has a copy, and outlives every worker.
        if data not in self._shipped:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._shipped[data] = self._client.submit(_Parcel.open, _Parcel(data), pure=False)
        parcels = [_Parcel(task) for task in tasks]
        futures = self._client.map(_perform, parcels, data=self._shipped[data], pure=False)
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
