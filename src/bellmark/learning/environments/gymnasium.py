"""Lets the compiled loop step real Gymnasium environments, by calling back into Python."""

import ctypes
from collections.abc import Callable, Generator
from typing import Any, NoReturn

import numpy as np

from bellmark.core.arrays import Array, Mask
from bellmark.core.errors import BellmarkError
from bellmark.core.progress import note
from bellmark.learning.engine.intrinsics import call_back
from bellmark.learning.engine.part import Memory
from bellmark.learning.environments.environment import Environment
from bellmark.learning.task import Step
from bellmark.model.black_box import BlackBox
from bellmark.sources.user_code import describe_failure

# The loop sends an action, or RESET. The answer is a state, shifted left past two flags.
RESET, FAILED = -1, -1
TERMINATED, TRUNCATED, FLAG_BITS = 1, 2, 2
SEED_BITS = 30  # an environment may hand its seed to np.random.seed, or to C as an int
MOST_REWARD = 1e100  # so that sums of squares stay finite
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)


class EnvironmentFailedError(Exception):
    """Unwinds the compiled loop. The error that caused it waits in the `Connection`."""


def failure(box: BlackBox, error: BaseException) -> BellmarkError:
    """An environment's own code may raise anything."""
    return BellmarkError(f"{box.name}: {describe_failure(error)}")


def check_mask(box: BlackBox, state: int, mask: Mask) -> None:
    if mask.shape != (box.n_actions,) or not mask.any():
        raise BellmarkError(
            f"state {box.states.text(state)!r}: the action mask {mask.astype(int)} must have a "
            f"flag for each of the {box.n_actions:,} actions, and allow one."
        )


def close_quietly(box: BlackBox, env: Any) -> None:
    """A failure to close costs no result."""
    try:
        env.close()
    except Exception as error:
        note(f"{box.name} did not close: {describe_failure(error)}")


class Remote(Environment):
    """The compiled end of the connection."""

    def __init__(self) -> None:
        self.address, self.reward, self.was_truncated = 0, 0.0, False

    def ask(self, request: int) -> int:
        answer = call_back(self.address, request)
        if answer == FAILED:
            raise EnvironmentFailedError
        return answer

    def reset(self) -> Any:
        return np.uint32(self.ask(RESET) >> FLAG_BITS)

    def step(self, step: Step) -> None:
        answer = self.ask(step.action)
        step.reward, step.next_state = self.reward, answer >> FLAG_BITS
        step.terminated, self.was_truncated = answer & TERMINATED != 0, answer & TRUNCATED != 0

    def truncated(self) -> bool:
        return self.was_truncated


class Connection:
    """The Python end: an environment for each seed, whose masks go into that seed's tables."""

    def __init__(self, box: BlackBox, memory: Memory, keys: Array) -> None:
        self._error: BaseException = Exception()
        self._box, self._tables = box, memory.masked_tables
        rewards = memory["environment", "reward"]
        self._servers = [
            self._serve(lane, int(key) >> (64 - SEED_BITS), rewards[lane : lane + 1].data)
            for lane, key in enumerate(keys)
        ]
        for server in self._servers:
            next(server)
        self._callbacks = [_CALLBACK(server.send) for server in self._servers]
        memory["environment", "address"][:] = [
            ctypes.cast(callback, ctypes.c_void_p).value for callback in self._callbacks
        ]

    def raise_its_error(self) -> NoReturn:
        if isinstance(self._error, KeyboardInterrupt):
            raise self._error from None
        raise failure(self._box, self._error) from self._error

    def close(self) -> None:
        for server in self._servers:
            server.close()

    def _serve(self, lane: int, seed: int | None, reward: Any) -> Generator[int, int, None]:
        """A generator, because resuming one is the cheapest way to enter Python."""
        env, first_action, state_number = None, self._box.first_action, self._box.state_number
        apply_mask = self._mask_writer(lane)
        numbers: dict[Any, int] = {}
        try:
            request = yield 0
            env = self._box.make()
            step = env.step
            while True:
                if request == RESET:
                    (observation, info), seed = env.reset(seed=seed), None
                    terminated = truncated = False
                else:
                    observation, paid, terminated, truncated, info = step(request + first_action)
                    reward[0] = paid = float(paid)
                    if not abs(paid) < MOST_REWARD:
                        raise BellmarkError(
                            f"the reward {paid} is not a finite number, or too large."
                        )
                try:
                    state = numbers[observation]
                except KeyError:
                    state = numbers[observation] = state_number(observation)
                except TypeError:  # an array, which has no hash
                    state = state_number(observation)
                if terminated:
                    request = yield state << FLAG_BITS | TERMINATED
                    continue
                if "action_mask" in info:
                    apply_mask(state, info["action_mask"], truncated)
                request = yield state << FLAG_BITS | (TRUNCATED if truncated else 0)
        except (Exception, SystemExit, KeyboardInterrupt) as error:  # ctypes would swallow them
            self._error = error
            yield FAILED
        finally:
            if env is not None:
                close_quietly(self._box, env)

    def _mask_writer(self, lane: int) -> Callable[[int, Any, bool], None]:
        box, tables = self._box, self._tables
        seen: dict[int, bytes] = {}

        def apply(state: int, mask: Any, truncated: bool) -> None:
            mask = np.asarray(mask, bool)
            if seen.get(state) == mask.tobytes() or (truncated and not mask.any()):
                return
            check_mask(box, state, mask)
            if state in seen:
                raise BellmarkError(
                    f"state {box.states.text(state)!r}: the action mask differs between visits. "
                    "Put whatever decides the mask into the observation."
                )
            seen[state] = mask.tobytes()
            for table in tables:
                table[lane, state][..., ~mask] = -np.inf

        return apply
