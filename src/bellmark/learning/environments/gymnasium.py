"""Lets the compiled loop step real Gymnasium environments, by calling back into Python."""

import ctypes
from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from bellmark.core.arrays import Array
from bellmark.core.errors import BellmarkError
from bellmark.learning.engine.intrinsics import call_back
from bellmark.learning.engine.part import Memory
from bellmark.learning.environments.environment import Environment
from bellmark.learning.task import Step
from bellmark.model.black_box import BlackBox

# The loop sends an action, or RESET. The answer is a state, shifted left past two flags.
RESET, FAILED = -1, -1
TERMINATED, TRUNCATED, FLAG_BITS = 1, 2, 2
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)


class EnvironmentFailedError(Exception):
    """Unwinds the compiled loop. The error that caused it waits in `Connection.error`."""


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

    def __init__(self, box: BlackBox, memory: Memory, path: tuple[str, ...], keys: Array) -> None:
        self.error = Exception()
        self._box, self._tables = box, memory.masked_tables
        self._callbacks = []
        for lane, key in enumerate(keys):
            reward = memory[*path, "reward"][lane : lane + 1].data
            server = self._serve(lane, int(key), reward)
            next(server)
            self._callbacks.append(_CALLBACK(server.send))
        memory[*path, "address"][:] = [
            ctypes.cast(callback, ctypes.c_void_p).value for callback in self._callbacks
        ]

    def _serve(self, lane: int, seed: int | None, reward: Any) -> Generator[int, int, None]:
        """A generator, because resuming one is the cheapest way to enter Python."""
        env = self._box.make()
        step, first_action, state_number = env.step, self._box.first_action, self._box.state_number
        apply_mask = self._mask_writer(lane)
        numbers: dict[Any, int] = {}
        try:
            request = yield 0
            while True:
                if request == RESET:
                    (observation, info), seed = env.reset(seed=seed), None
                    terminated = truncated = False
                else:
                    observation, paid, terminated, truncated, info = step(request + first_action)
                    reward[0] = paid = float(paid)
                    if paid - paid:
                        raise BellmarkError(f"the reward {paid} is not a finite number.")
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
                    apply_mask(state, info["action_mask"])
                request = yield state << FLAG_BITS | (TRUNCATED if truncated else 0)
        except Exception as error:
            self.error = error
            yield FAILED
        finally:
            env.close()

    def _mask_writer(self, lane: int) -> Callable[[int, Any], None]:
        box, tables = self._box, self._tables
        seen: dict[int, bytes] = {}

        def apply(state: int, mask: Any) -> None:
            mask = np.asarray(mask)
            if seen.get(state) == mask.tobytes():
                return
            where = f"state {box.states.text(state)!r}"
            if state in seen:
                raise BellmarkError(
                    f"{where}: the action mask differs between visits. Put whatever decides the "
                    "mask into the observation."
                )
            if mask.shape != (box.n_actions,) or not mask.any():
                raise BellmarkError(f"{where}: the action mask {mask} must allow some action.")
            seen[state] = mask.tobytes()
            for table in tables:
                table[lane, state][..., mask == 0] = -np.inf

        return apply
