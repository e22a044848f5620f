"""The one resampling loop: any learner on any splits, cached, on threads or on a cluster."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any, NamedTuple, Self

from joblib import Parallel, cpu_count, delayed

from stabkit import limits, options
from stabkit.dataset import Dataset
from stabkit.engine.cache import Cache, digest
from stabkit.engine.cluster import Cluster
from stabkit.files import cache_folder
from stabkit.learners import Learner
from stabkit.resampling import Split
from stabkit.study.summary import SUMMARY_VERSION, Summary, summarise

Progress = Callable[[int, int], None] | bool | None


class _Task(NamedTuple):
    name: str
    number: int
    learner: Learner
    split: Split
    keep: int


class Engine:
    """Where and how splits run. Nothing here changes a result.

    `progress` is a function of (done, total), or whether to draw a bar; None does on a terminal.
    """

    def __init__(
        self, jobs: Any = None, cache: Any = True, scheduler: Any = None, progress: Progress = None
    ) -> None:
        every_core = jobs in (None, "", -1, "-1")
        self._jobs = cpu_count() if every_core else options.whole_number("jobs", jobs, most=4096)
        self._cache = Cache(cache_folder() / "splits") if options.flag("cache", cache) else None
        self._cluster = Cluster(scheduler) if scheduler else None
        self._progress = os.isatty(2) if progress is None else progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._cluster:
            self._cluster.close()

    def fit(
        self, data: Dataset, learner: Learner, splits: Sequence[Split], keep: int, title: str
    ) -> list[Summary]:
        """The summary of each split, with the `keep` best features of each ranking."""
        return self.fit_each(data, {title: learner}, splits, keep)[title]

    def fit_each(
        self, data: Dataset, learners: Mapping[str, Learner], splits: Sequence[Split], keep: int
    ) -> dict[str, list[Summary]]:
        """`fit` for several learners. Each split is cached as soon as it is finished."""
        self.require_memory(data, learners, len(splits), keep)
        done: dict[tuple[str, int], Summary] = {}
        tasks, keys = [], {}
        for name, learner in learners.items():
            for number, split in enumerate(splits):
                if self._cache and learner.key:
                    key = digest(SUMMARY_VERSION, data.fingerprint, learner.key, keep, *split)
                    keys[name, number] = key
                    if arrays := self._cache.get(key):
                        done[name, number] = Summary(*arrays)
                        continue
                tasks.append(_Task(name, number, learner, split, keep))

        total = len(done) + len(tasks)
        reporter = self._reporter(", ".join(learners), len(done), total)
        with reporter as report, closing(self._map(data, tasks)) as finished:
            for place, summary in finished:
                done[place] = summary
                if self._cache and place in keys:
                    self._cache.put(keys[place], summary)
                report(len(done), total)
        return {name: [done[name, number] for number in range(len(splits))] for name in learners}

    def require_memory(
        self, data: Dataset, learners: Mapping[str, Learner], n_splits: int, keep: int
    ) -> None:
        """Refuse at once a run that this machine cannot hold."""
        kept = sum(
            4 * len(each.importances) * (2 * len(each.sizes) * keep + 2 * data.n_features)
            + len(each.sizes) * data.n_samples
            for each in learners.values()
        )
        jobs = min(self._jobs, n_splits * len(learners))
        working = max(each.working_bytes(data, jobs) for each in learners.values())
        limits.require_memory(
            n_splits * (kept + 8 * data.n_samples) + (0 if self._cluster else working),
            f"a run of {n_splits:,} splits on {data.n_samples:,} x {data.n_features:,} values",
            "use fewer --splits, --trees sizes, --methods, --jobs or features",
        )

    def _map(self, data: Dataset, tasks: list[_Task]) -> Any:
        if self._cluster and tasks:
            return self._cluster.map(_perform, data, tasks)
        jobs = max(1, min(self._jobs, len(tasks)))
        threads = Parallel(jobs, backend="threading", return_as="generator_unordered")
        return threads(delayed(_perform)(data, task) for task in tasks)

    @contextmanager
    def _reporter(self, title: str, done: int, total: int) -> Iterator[Callable[[int, int], Any]]:
        if callable(self._progress):
            self._progress(done, total)
            yield self._progress
        elif self._progress and done < total:
            from tqdm import tqdm

            with tqdm(desc=title, initial=done, total=total, unit="split", leave=False) as bar:
                yield lambda *_: bar.update()
        else:
            yield lambda *_: None


def _perform(data: Dataset, task: _Task) -> tuple[tuple[str, int], Summary]:
    outcome = task.learner.fit(data, task.split)
    return (task.name, task.number), summarise(*outcome, keep=task.keep, seed=task.split.seed)
