"""Getting arms trained: here or on workers, in pieces that are stored as they finish."""

import itertools
import time
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import TYPE_CHECKING

from bellmark.core.threads import cores
from bellmark.experiments.arm import Arm, run_seeds
from bellmark.experiments.records import Piece, Records
from bellmark.experiments.remote import Workers
from bellmark.learning.loop import LANES
from bellmark.model.black_box import BlackBox

if TYPE_CHECKING:
    from bellmark.experiments.storage.directory import Directory

PIECE_STEPS = 50_000_000  # about a second of one thread's work
FEWEST_PIECES = 16  # for workers to share


@dataclass
class Trainer:
    threads: int | None = None
    workers: Workers | None = None
    directory: "Directory | None" = None
    resumed_seconds: float = field(default=0.0, init=False)  # that earlier attempts had spent

    def train(self, jobs: Mapping[str, Arm], seeds: int) -> Iterator[tuple[str, Records, float]]:
        """Each job's name, records and seconds, as it is completed."""
        stored = {job: self.directory.stored_seeds(job) if self.directory else [] for job in jobs}
        wanted = [
            (job, numbers)
            for job, arm in jobs.items()
            for numbers in _missing(seeds, stored[job], self._piece_size(arm, seeds, len(jobs)))
        ]
        fresh = (
            self.workers.train(jobs, wanted) if self.workers else self._here(jobs, wanted, seeds)
        )
        gathered: dict[str, list[Piece]] = defaultdict(list)
        left = dict.fromkeys(jobs, seeds)
        with closing(fresh):  # so that workers are told to stop before their client is closed
            for piece in itertools.chain(self._resumed(stored), map(self._kept, fresh)):
                gathered[piece.job].append(piece)
                left[piece.job] -= len(piece.numbers)
                if not left[piece.job]:
                    whole = sorted(gathered.pop(piece.job), key=lambda each: each.numbers.start)
                    records = Records.join([each.records for each in whole])
                    yield piece.job, records, sum(each.seconds for each in whole)

    def records(self, jobs: Mapping[str, Arm], seeds: int) -> list[Records]:
        """In the order of the jobs."""
        done = {job: records for job, records, _ in self.train(jobs, seeds)}
        return [done[job] for job in jobs]

    def _resumed(self, stored: Mapping[str, list[range]]) -> Iterator[Piece]:
        for job, ranges in stored.items():
            for numbers in ranges:
                assert self.directory is not None
                piece = self.directory.read_piece(job, numbers)
                self.resumed_seconds += piece.seconds
                yield piece

    def _kept(self, piece: Piece) -> Piece:
        if self.directory:
            self.directory.save_piece(piece)
        return piece

    def _piece_size(self, arm: Arm, seeds: int, jobs: int) -> int:
        """Whole groups of lanes, for each thread that shares the piece."""
        if not (self.workers or self.directory):
            return seeds
        plan = arm.plan
        threads = self.threads or cores()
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
    ) -> Generator[Piece, None, None]:
        for job, pieces in itertools.groupby(wanted, itemgetter(0)):
            # A plan keeps its tables for sampling. Those of a copy go when the job is done.
            arm = replace(jobs[job], plan=replace(jobs[job].plan))
            for _, numbers in pieces:
                title = f"Training {job.replace('-', ' ')}" if len(jobs) > 1 else "Training"
                title += f", seeds {numbers.start:,} to {numbers[-1]:,}" * (len(numbers) < seeds)
                began = time.perf_counter()
                records = run_seeds(arm, numbers, self.threads, title)
                yield Piece(job, numbers, records, time.perf_counter() - began)


def _missing(seeds: int, stored: list[range], size: int) -> Iterator[range]:
    """The seeds that the `stored` pieces, which are in order, leave out; in pieces of `size`."""
    begin = 0
    for numbers in [*stored, range(seeds, seeds)]:
        for first in range(begin, numbers.start, size):
            yield range(first, min(first + size, numbers.start))
        begin = numbers.stop
