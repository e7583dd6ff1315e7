"""The peers' side. It runs in their own virtual environment, where qcade is not installed."""

from typing import Any

import gymnasium as gym
import numpy as np
from scipy import sparse

from . import problems, timing
from .problems import EPSILON, GAMMA, LEARNING_RATE


def simplegrid() -> float:
    import gym_simplegrid  # noqa: F401

    env = gym.make("SimpleGrid-8x8-v0")
    reset = env.reset
    env.reset = lambda seed=None: reset(seed=seed, options={})  # type: ignore[misc, assignment, method-assign]
    return timing.single_steps(env)


def envpool_vector(name: str, num_envs: int) -> float:
    import envpool

    envs = envpool.make(name, env_type="gymnasium", num_envs=num_envs)
    return timing.vector_steps(envs, num_envs, envs.action_space.n, 2000 if num_envs == 1 else 200)


def gymnax_scan(num_envs: int, steps: int = 500) -> float:
    import gymnax
    import jax

    env, parameters = gymnax.make("FourRooms-misc")
    keys = jax.random.split(jax.random.key(0), num_envs)
    _, first = jax.vmap(env.reset, (0, None))(keys, parameters)
    actions = jax.random.randint(jax.random.key(1), (steps, num_envs), 0, 4)

    def advance(carry: Any, action: Any) -> Any:
        key, state = carry
        key, own = jax.random.split(key)
        step = jax.vmap(env.step, (0, 0, 0, None))
        observation, state, reward, *_ = step(
            jax.random.split(own, num_envs), state, action, parameters
        )
        return (key, state), observation.sum() + reward.sum()

    play = jax.jit(lambda state, actions: jax.lax.scan(advance, (keys[0], state), actions)[1])
    return steps * num_envs / timing.seconds(lambda: play(first, actions).block_until_ready())


def minigrid_render() -> float:
    import minigrid  # noqa: F401

    return timing.frames(gym.make("MiniGrid-Empty-8x8-v0", render_mode="rgb_array"))


def tutorial_loop(*_: int, steps: int = 30_000) -> float:
    """Q-learning as courses write it: NumPy around `gym.make`."""
    env, rng = gym.make("CliffWalking-v1"), np.random.default_rng(0)

    def learn() -> None:
        q, (state, _) = np.zeros((48, 4)), env.reset(seed=0)
        for _ in range(steps):
            action = env.action_space.sample() if rng.random() < EPSILON else np.argmax(q[state])
            after, reward, terminated, truncated, _ = env.step(action)
            target = float(reward) + GAMMA * np.max(q[after]) * (not terminated)
            q[state, action] += LEARNING_RATE * (target - q[state, action])
            state = env.reset()[0] if terminated or truncated else after

    return steps / timing.seconds(learn)


def jax_scan(seeds: int, steps: int) -> float:
    """Q-learning in one scan. Its random numbers are drawn before the clock starts."""
    import jax
    import jax.numpy as jnp

    P = gym.make("CliffWalking-v1").unwrapped.P  # type: ignore[attr-defined]
    successor, reward, ends = (
        jnp.array([[P[s][a][0][field] for a in range(4)] for s in range(48)]) for field in (1, 2, 3)
    )

    def update(carry: Any, draws: Any) -> Any:
        (q, state), (explores, random_action) = carry, draws
        action = jnp.where(explores, random_action, q[state].argmax())
        after, ended = successor[state, action], ends[state, action]
        target = reward[state, action] + GAMMA * jnp.where(ended, 0, q[after].max())
        q = q.at[state, action].add(LEARNING_RATE * (target - q[state, action]))
        return (q, jnp.where(ended, 36, after)), None

    def learn(*draws: Any) -> Any:
        return jax.lax.scan(update, (jnp.zeros((48, 4)), 36), draws)[0][0]

    rng, shape = np.random.default_rng(0), (seeds, steps) if seeds > 1 else (steps,)
    draws = jnp.array(rng.random(shape) < EPSILON), jnp.array(rng.integers(4, size=shape))
    compiled = jax.jit(jax.vmap(learn) if seeds > 1 else learn)
    return seeds * steps / timing.seconds(lambda: compiled(*draws).block_until_ready())


def quantecon_solve(kind: str, states: int) -> float:
    from quantecon.markov import DiscreteDP

    P, R = problems.planning_problem(kind, states)
    pairs = np.arange(R.size)
    moves = sparse.vstack(P, format="csr")[pairs.reshape(4, -1).T.ravel()]
    del P
    problem = DiscreteDP(R.ravel(), moves, GAMMA, pairs // 4, pairs % 4)
    # Its values are within epsilon / 2.
    return timing.seconds(
        lambda: problem.solve("mpi", epsilon=2 * problems.TOLERANCE, max_iter=100_000)
    )


if __name__ == "__main__":
    timing.serve(globals())
