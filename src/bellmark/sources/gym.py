"""Gymnasium environments: a model where the table can be trusted, and otherwise a black box."""

import copy
import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.utils import EzPickle

from bellmark.core.errors import BellmarkError
from bellmark.model.black_box import BlackBox
from bellmark.model.build import DEFAULT_GAMMA, Transitions, build_mdp, default_max_steps
from bellmark.model.continuous import Continuous, observation_fields
from bellmark.model.labels import Labels
from bellmark.model.mdp import MDP
from bellmark.model.restate import restate
from bellmark.sources import gym_known
from bellmark.sources.gym_check import NoModel, check_steps, start_of
from bellmark.sources.gym_spaces import Numbering, action_labels, box_bounds
from bellmark.sources.model_env import ModelEnv
from bellmark.sources.user_code import describe_failure

HARMLESS = {
    wrapper.step
    for wrapper in (
        gymnasium.Wrapper,
        wrappers.HumanRendering,
        wrappers.OrderEnforcing,
        wrappers.PassiveEnvChecker,
        wrappers.RecordEpisodeStatistics,
        wrappers.RecordVideo,
        wrappers.RenderCollection,
        wrappers.TimeLimit,
    )
}


def from_gymnasium(
    env: gymnasium.Env[Any, Any] | str,
    *,
    gamma: float | None = None,
    max_steps: int | None = None,
    horizon: int | None = None,
    goal: object = None,
) -> MDP | BlackBox:
    """The model of an environment, or of its id. The environment itself is never stepped.

    Where there is no table `P`, or a wrapper may change what it says, or real steps contradict
    it, the result is a black box: learners can run on it, but it cannot be solved. With Box
    observations it is a continuous problem, for learners with features.
    """
    if isinstance(env, str):
        env = make_environment(env, {})
    if not isinstance(env, gymnasium.Env):
        raise BellmarkError(f"Expected one Gymnasium environment, not {type(env).__name__}.")
    base = env.unwrapped
    name = type(base).__name__ if base.spec is None else base.spec.id
    is_real = isinstance(env.observation_space, gymnasium.spaces.Box)
    problem = _continuous(env, name) if is_real else _finite(env, name)
    limits = [x._max_episode_steps for x in _layers(env) if isinstance(x, wrappers.TimeLimit)]
    max_steps = min(limits, default=None) if max_steps is None else max_steps
    return restate(problem, gamma, max_steps, horizon, goal)


def _finite(env: Any, name: str) -> MDP | BlackBox:
    base = env.unwrapped
    numbering = Numbering.of(env.observation_space, gym_known.field_names(base))
    actions = action_labels(env.action_space, gym_known.action_names(env))
    try:
        _check_wrappers(env)
        return base.mdp if type(base) is ModelEnv else _model(base, numbering, actions, name)
    except NoModel as reason:
        return _black_box(env, numbering, actions, name, str(reason))


def _continuous(env: Any, name: str) -> Continuous:
    observed = box_bounds(env.observation_space).reshape(2, -1)
    real = (
        box_bounds(env.action_space) if isinstance(env.action_space, gymnasium.spaces.Box) else None
    )
    return Continuous(
        states=observation_fields([f"field_{at}" for at in range(observed.shape[1])]),
        actions=action_labels(env.action_space, gym_known.action_names(env))
        if real is None
        else Labels.numbered("action", real[0].size),
        bounds=observed,
        action_bounds=real,
        make=functools.partial(_copied, _copied(env)),
        first_action=int(getattr(env.action_space, "start", 0)) if real is None else 0,
        gamma=DEFAULT_GAMMA,
        max_steps=default_max_steps(0, DEFAULT_GAMMA),
        name=name,
        defaults=frozenset({"gamma", "max_steps"}),
    )


def make_environment(name: str, settings: Mapping[str, Any]) -> gymnasium.Env[Any, Any]:
    try:
        return gymnasium.make(name, **settings)
    except gymnasium.error.UnregisteredEnv as error:
        hint = "Some that work: FrozenLake-v1, CliffWalking-v1, Taxi-v4, Blackjack-v1."
        raise BellmarkError(f"Unknown environment {name!r}. {error} {hint}") from None
    except Exception as error:  # an environment's own code may raise anything at a bad setting
        cause = str(error).partition(" was raised from the environment creator")[0]
        given = f" with {dict(settings)}" if settings else ""
        raise BellmarkError(f"Cannot make {name}{given}: {type(error).__name__}: {cause}") from None


def _layers(env: Any) -> list[Any]:
    return [env, *_layers(env.env)] if isinstance(env, gymnasium.Wrapper) else []


def _check_wrappers(env: Any) -> None:
    """No number of steps could show that a wrapper never interferes, so only known ones pass."""
    for layer in _layers(env):
        own_reset = not type(layer).reset.__module__.startswith("gymnasium.")
        if type(layer).step not in HARMLESS or own_reset or {"step", "reset"} & set(vars(layer)):
            raise NoModel(
                f"The wrapper {type(layer).__name__} may change rewards, actions or observations, "
                "so no table describes it. If it changes none of them, pass env.unwrapped."
            )


def _copied(env: Any) -> Any:
    """An independent environment that draws nothing. It shares the table, which may be large."""
    held = vars(env.unwrapped)
    shared = {id(held[name]): held[name] for name in ("P", "mdp") if name in held}
    windows = [item for item in held.values() if type(item).__module__.startswith("pygame")]
    try:
        twin = copy.deepcopy(env, shared | {id(item): None for item in windows})
    except Exception as error:
        raise BellmarkError(
            f"Bellmark steps copies of an environment, and this one cannot be copied: {error}"
        ) from error
    if isinstance(env.unwrapped, EzPickle):  # copied by making it anew, which loses later changes
        vars(twin.unwrapped).update(
            (name, item) for name, item in held.items() if name == "P" or np.isscalar(item)
        )
    if twin.unwrapped.render_mode == "human":
        twin.unwrapped.render_mode = None
    return twin


def _model(base: Any, numbering: Numbering, actions: Labels, name: str) -> MDP:
    if not isinstance(getattr(base, "P", None), Mapping | list):
        raise NoModel("The environment has no table of transitions.")
    if getattr(base, "fickle_passenger", False):
        raise NoModel("A fickle passenger changes destination, which the table leaves out.")
    twin = _copied(base)
    try:
        mdp = build_mdp(
            _transitions(base.P, numbering, int(base.action_space.start), len(actions)),
            numbering.labels,
            actions,
            start=start_of(twin, numbering),
            goal=gym_known.goals(base),
            grid=gym_known.layout(base),
            name=name,
        )
    except (BellmarkError, LookupError, TypeError, ValueError) as error:
        raise NoModel(f"The environment's table P cannot be used: {error}") from None
    try:
        check_steps(twin, mdp, numbering, thorough=not gym_known.is_stock(base))
    except NoModel:
        raise
    except Exception as error:
        raise BellmarkError(f"{name} failed in a trial step: {describe_failure(error)}") from error
    return mdp


def _transitions(table: Any, numbering: Numbering, first_action: int, count: int) -> Transitions:
    rows = [
        (state, action, numbering.number(arrival), chance, reward, ends)
        for state in range(len(numbering.labels))
        for choices in [table[numbering.labels[state]]]
        for action in range(count)
        for chance, arrival, reward, ends in choices[first_action + action]
    ]
    columns = np.array(rows, float).reshape(-1, 6).T
    state, action, arrival = columns[:3].astype(np.int32)
    return Transitions.from_rows(state, action, arrival, columns[3], columns[4], columns[5] != 0)


def _black_box(env: Any, numbering: Numbering, actions: Labels, name: str, why: str) -> BlackBox:
    box = BlackBox(
        states=numbering.labels,
        actions=actions,
        make=functools.partial(_copied, _copied(env)),
        state_number=numbering.number,
        first_action=int(env.action_space.start),
        goal=None,
        gamma=DEFAULT_GAMMA,
        max_steps=default_max_steps(len(numbering.labels), DEFAULT_GAMMA),
        horizon=None,
        why_no_model=why,
        name=name,
        defaults=frozenset({"gamma", "max_steps"}),
    )
    keeps_states = not any(isinstance(x, gymnasium.ObservationWrapper) for x in _layers(env))
    if keeps_states and env.observation_space == env.unwrapped.observation_space:
        return replace(box, goal=gym_known.goals(env.unwrapped))
    return box
