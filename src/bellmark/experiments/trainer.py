"""Getting arms trained: here or on workers, in pieces that are stored as they finish."""

import itertools
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import bellmark
from bellmark.core.errors import BellmarkError, check_count
from bellmark.core.progress import progress
from bellmark.core.threads import cores
from bellmark.experiments import remote
from bellmark.experiments.arm import Arm, run_seeds
from bellmark.experiments.records import Records
from bellmark.learning.loop import LANES
from bellmark.model.black_box import BlackBox

if TYPE_CHECKING:
    from bellmark.experiments.storage.directory import Directory

PIECE_STEPS = 50_000_000  # about a second of one thread's work
FEWEST_PIECES = 16  # for workers to share
MOST_IN_FLIGHT = 1024


class Piece(NamedTuple):
    job: str
    numbers: range
    records: Records
    seconds: float


@dataclass
class Trainer:
    threads: int | None = None
    workers: remote.Workers | None = None
    directory: "Directory | None" = None
    resumed_seconds: float = field(default=0.0, init=False)  # that earlier attempts had spent

    def train(self, jobs: Mapping[str, Arm], seeds: int) -> Iterator[tuple[str, Records, float]]:
        """Each job's name, records and seconds, as it is completed."""
        stored = {job: self.directory.pieces(job) if self.directory else {} for job in jobs}
        wanted = [
            (job, numbers)
            for job, arm in jobs.items()
            for numbers in _missing(seeds, stored[job], self._piece_size(arm, seeds, len(jobs)))
        ]
        fresh = self._on_workers(jobs, wanted) if self.workers else self._here(jobs, wanted, seeds)
        gathered: dict[str, list[Piece]] = defaultdict(list)
        for piece in itertools.chain(self._resumed(stored), map(self._kept, fresh)):
            gathered[piece.job].append(piece)
            if sum(len(each.numbers) for each in gathered[piece.job]) == seeds:
                whole = sorted(gathered.pop(piece.job), key=lambda each: each.numbers.start)
                records = Records.join([each.records for each in whole])
                yield piece.job, records, sum(each.seconds for each in whole)

    def records(self, jobs: Mapping[str, Arm], seeds: int) -> list[Records]:
        """In the order of the jobs."""
        done = {job: records for job, records, _ in self.train(jobs, seeds)}
        return [done[job] for job in jobs]

    def _resumed(self, stored: Mapping[str, Mapping[range, Any]]) -> Iterator[Piece]:
        for job, pieces in stored.items():
            for numbers, read in pieces.items():
                records, seconds = read()
                self.resumed_seconds += seconds
                yield Piece(job, numbers, records, seconds)

    def _kept(self, piece: Piece) -> Piece:
        if self.directory:
            self.directory.save_piece(*piece)
        return piece

    def _piece_size(self, arm: Arm, seeds: int, jobs: int) -> int:
        """Whole groups of lanes, for each thread that shares the piece."""
        if not (self.workers or self.directory):
            return seeds
        plan = arm.plan
        threads = cores() if self.threads is None else check_count("threads", self.threads, 1, 4096)
        if not (plan.tabular or self.workers):
            return threads
        if isinstance(plan.problem, BlackBox) or not plan.tabular:
            return 1
        steps = plan.budget.amount * plan.learner.step_cost()
        if plan.budget.unit == "episodes":
            steps *= max(1, int(arm.truths[0].random["length"]))
        groups = PIECE_STEPS // (steps * LANES)
        if self.workers:
            return LANES * max(1, min(groups, seeds * jobs // (FEWEST_PIECES * LANES)))
        return LANES * max(1, groups) * threads

    def _here(
        self, jobs: Mapping[str, Arm], wanted: list[tuple[str, range]], seeds: int
    ) -> Iterator[Piece]:
        for job, numbers in wanted:
            title = f"Training {job.replace('-', ' ')}" if len(jobs) > 1 else "Training"
            title += f", seeds {numbers.start:,} to {numbers[-1]:,}" * (len(numbers) < seeds)
            began = time.perf_counter()
            records = run_seeds(jobs[job], numbers, self.threads, title)
            yield Piece(job, numbers, records, time.perf_counter() - began)

    def _on_workers(
        self, jobs: Mapping[str, Arm], wanted: list[tuple[str, range]]
    ) -> Iterator[Piece]:
        assert self.workers is not None
        (executor, share), queue = self.workers, iter(wanted)
        by_problem = {id(arm.truths): arm for arm in jobs.values()}
        problems = {key: share(remote.pack_problem(arm)) for key, arm in by_problem.items()}
        running: dict[Future[Any], tuple[str, range]] = {}
        done = 0
        try:
            with progress("Training on workers", len(wanted)) as report:
                while done < len(wanted):
                    for job, numbers in itertools.islice(queue, MOST_IN_FLIGHT - len(running)):
                        packed = problems[id(jobs[job].truths)], remote.pack_learner(jobs[job])
                        task = remote.run_piece, bellmark.__version__, *packed, numbers
                        running[executor.submit(*task)] = job, numbers
                    finished = wait(running, 0.2, FIRST_COMPLETED).done
                    for future in sorted(finished, key=_failed):  # keep what can be kept
                        yield Piece(*running.pop(future), *_result(future))
                        done += 1
                    report(done)
        finally:
            for future in running:
                future.cancel()


def _missing(seeds: int, stored: Mapping[range, Any], size: int) -> Iterator[range]:
    """The seeds that the `stored` pieces, which are in order, leave out; in pieces of `size`."""
    begin = 0
    for numbers in [*stored, range(seeds, seeds)]:
        for first in range(begin, numbers.start, size):
            yield range(first, min(first + size, numbers.start))
        begin = numbers.stop


def _failed(future: Future[Any]) -> bool:
    return future.cancelled() or future.exception() is not None


def _result(future: Future[Any]) -> tuple[Records, float]:
    try:
        return future.result()
    except BellmarkError:
        raise
    except Exception as error:  # each kind of executor has its own ways to lose a worker
        raise BellmarkError(
            f"A worker failed: {type(error).__name__}: {error}. Check that each has Bellmark and "
            "enough memory. With --out, the same command resumes."
        ) from error
