"""Carrying a Markov chain's distribution over many steps at once, with a bound on the error.

Let Q move a distribution on by a step, and A be the inverse of I - (1 - leak) Q. Arnoldi's method
finds a basis V and a vector v with A V = V H + v e', where e picks the last coordinate. Then

    Q V y = V M y + c(y) (I - (1 - leak) Q) v,

where M = (I - 1/H) / (1 - leak) and c(y) = e'(1/H) y / (1 - leak). So the small M stands in for Q.
If y(t) = M^t y(0), the error of V y(t), less c(t) v, takes the step Q and gains
(c(t) - c(t + 1)) v + leak c(t) Q v. As Q lengthens nothing in the 1-norm, no error up to T exceeds

    |v| (2 |c(0)| + the sum over t < T of 2 |c(t + 1) - c(t)| + leak |c(t)|).

A leap goes only as far as that stays within PRECISION. Like plain steps, it ignores rounding.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bellmark.core.arrays import Floats
from bellmark.model.policy import chain_rows
from bellmark.planning.linear import LinearSystem, length
from bellmark.planning.stepping import PRECISION, Chain

MOST_VECTORS = 64
MOST_GROWTH = 64  # a leap's length over the time before it, past which one basis rarely does


class Leap(NamedTuple):
    steps: int
    totals: Floats  # as from `take_steps`
    shares: Floats  # (S,) the distribution afterwards


def leap(chain: Chain, shares: Floats, gamma: float, elapsed: int, most: int) -> Leap:
    """Up to `most` steps on from `shares`, which `elapsed` steps have smoothed. It may be none."""
    moves, most = _matrix(chain), min(most, MOST_GROWTH * elapsed)
    paid = np.array([chain.reward, chain.reward, np.diff(chain.first) > 0, chain.success])
    gammas, stride = np.array([gamma, 1, 1, 1]), 1
    if _alternates(moves, shares):
        paid += gammas[:, None] * (moves[:-1, :-1] @ paid.T).T
        moves, gammas, stride = moves @ moves, gammas**2, 2
    leak, moves = min(12 * stride / math.sqrt(elapsed * most), 0.5), moves[:-1]
    system = LinearSystem(chain_rows(moves.indptr, moves.indices, moves.data, shares), leak, 30)
    basis, change, start, count = _reduced(system, shares, most // stride)
    if not count:
        return Leap(0, np.zeros(4), shares)
    seen = np.einsum("fs,ks->fk", paid, basis)
    totals = [
        row @ _advance(change, start, g, count)[1] for row, g in zip(seen, gammas, strict=True)
    ]
    after = np.einsum("k,ks->s", _advance(change, start, 1.0, count)[0], basis)
    return Leap(count * stride, np.array(totals), after.clip(0))


def _matrix(chain: Chain) -> Any:
    """(S + 1, S + 1) chances, where the end follows itself and each state that has no moves."""
    count = len(chain.reward)
    first, target = np.append(chain.first, chain.first[-1]), np.minimum(chain.successor, count)
    moves = sparse.csr_array((chain.chance, target, first), shape=(count + 1, count + 1))
    idle = np.flatnonzero(np.diff(first) == 0)
    return moves + sparse.csr_array(
        (np.ones(len(idle)), (idle, np.full_like(idle, count))), moves.shape
    )


def _alternates(moves: Any, shares: Floats) -> bool:
    """Whether it is smoother two steps at a time, as on a chessboard, and those moves are few."""
    ways = np.diff(moves.indptr)
    if ways[moves.indices].sum() > 10 * moves.nnz:
        return False
    inner, single, double = moves[:-1, :-1], shares, shares
    for _ in range(8):
        single, double = single @ inner - single, double @ inner @ inner - double
    return bool(abs(single).sum() > max(abs(double).sum(), PRECISION / 100))


def _reduced(system: LinearSystem, shares: Floats, most: int) -> tuple[Floats, Floats, Floats, int]:
    """V as rows, M - I, y(0), and the steps for which they are proved: the most that were found."""
    basis, small = np.empty((MOST_VECTORS + 1, len(shares))), np.zeros((MOST_VECTORS + 1,) * 2)
    start = np.eye(MOST_VECTORS)[0] * length(shares)
    basis[0], best = shares / start[0], (basis[:0], small[:0, :0], start[:0], 0)
    for size in range(1, MOST_VECTORS + 1):
        rest = system.visits(basis[size - 1])
        for _ in range(2):  # the second pass removes what rounding left
            overlap = np.einsum("ks,s->k", basis[:size], rest)
            small[:size, size - 1] += overlap
            rest -= np.einsum("k,ks->s", overlap, basis[:size])
        small[size, size - 1] = left = length(rest)
        spanned = left <= 1e-15 * abs(small).max()
        if spanned or size % 4 == 0:
            leak, inverse = system.leak, np.linalg.pinv(small[:size, :size], 0)
            change = (leak * np.eye(size) - inverse) / (1 - leak)
            slip = abs(rest).sum() * inverse[-1] / (1 - leak)
            count = _proved_steps(change, slip, start[:size], leak, most)
            best = (basis[:size], change, start[:size], count) if count > best[3] else best
            if spanned or count == most:
                break
        basis[size] = rest / left
    return best


def _proved_steps(change: Floats, slip: Floats, start: Floats, leak: float, most: int) -> int:
    """The steps for which the bound holds, where `slip @ y` is |v| c(y).

    The sum from T to 2 T is at most sqrt(2 T) |Z y(T)| (Cauchy and Schwarz), where Z has rows that
    give its terms, or fewer rows that give the same sum of squares.
    """
    terms: Any = np.array([2 * slip @ change, leak * slip])
    bound = 2 * abs(slip @ start) + abs(terms @ start).sum()
    proved, steps = 0, 1
    with np.errstate(all="ignore"):  # a poor M may grow without limit, and then fails the test
        while bound <= PRECISION and proved < most:
            proved = steps
            bound += math.sqrt(2 * steps) * length(terms @ (start + change @ start))
            terms = np.linalg.qr(np.vstack([terms, terms + terms @ change]), "r")
            change, steps = 2 * change + change @ change, 2 * steps
    return min(proved, most)


def _advance(change: Floats, start: Floats, gamma: float, steps: int) -> tuple[Floats, Floats]:
    """y(steps), and the discounted sum of those before. Powers are kept less I, for precision."""
    now, total, lap, power = start, 0 * start, np.eye(len(start)), 1
    while power <= steps:
        if steps & power:
            total += gamma ** (steps & (power - 1)) * lap @ now
            now = now + change @ now
        lap += gamma**power * (lap + change @ lap)
        change, power = 2 * change + change @ change, 2 * power
    return now, total
