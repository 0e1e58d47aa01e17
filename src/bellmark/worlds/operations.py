"""Problems of stock and of queues."""

from typing import NamedTuple

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.core.errors import check_count, check_number
from bellmark.model.mdp import MDP
from bellmark.sources.arrays import from_arrays
from bellmark.sources.function import from_function
from bellmark.worlds.counts import binomial, poisson
from bellmark.worlds.world import Outcomes, world

PRIORITIES = (1, 2, 4, 8)


@world("When and how much to order, under random demand")
def inventory(
    capacity: int = 20,
    demand: float = 4.0,
    price: float = 8.0,
    order_cost: float = 10.0,
    unit_cost: float = 2.0,
    holding_cost: float = 0.5,
) -> MDP:
    """Order, receive at once, pay to hold the stock, then sell. Demand not met is lost."""
    capacity, demand = check_count("capacity", capacity, 1, 300), check_number("demand", demand, 0)
    price, holding_cost = check_number("price", price), check_number("holding_cost", holding_cost)
    order_cost, unit_cost = (
        check_number("order_cost", order_cost),
        check_number("unit_cost", unit_cost),
    )
    sales = [poisson(demand, shelf).tolist() for shelf in range(capacity + 1)]

    def step(stock: int, order: int) -> Outcomes:
        shelf = stock + order
        cost = order_cost * (order > 0) + unit_cost * order + holding_cost * shelf
        for sold, chance in enumerate(sales[shelf]):
            yield chance, shelf - sold, price * sold - cost

    return from_function(
        step, start=0, actions=lambda stock: range(capacity - stock + 1), gamma=0.95
    )


@world("Move cars overnight between Jack's two lots")
def car_rental(
    cars: int = 20, max_move: int = 5, rent: float = 10.0, move_cost: float = 2.0
) -> MDP:
    """Sutton and Barto's example 4.2. The action moves cars from the first lot to the second."""
    cars = check_count("cars", cars, 1, 30)
    max_move = min(check_count("max_move", max_move, 0), cars)
    moves = np.arange(-max_move, max_move + 1)
    first, second = np.indices((cars + 1, cars + 1)).reshape(2, -1, 1)
    kept = np.clip(first - moves, 0, cars), np.clip(second + moves, 0, cars)
    (next_first, rented_first), (next_second, rented_second) = _day(cars, 3, 3), _day(cars, 4, 2)
    P = next_first[kept[0]][..., :, None] * next_second[kept[1]][..., None, :]
    R = check_number("rent", rent) * (rented_first[kept[0]] + rented_second[kept[1]])
    R -= check_number("move_cost", move_cost) * abs(moves)
    return from_arrays(
        P.reshape(*R.shape, -1),
        np.where((moves <= first) & (-moves <= second), R, -np.inf),
        layout="sas",
        states={"first": first.ravel(), "second": second.ravel()},
        actions=moves.tolist(),
        gamma=0.9,
    )


def _day(cars: int, requests: float, returns: float) -> tuple[Floats, Floats]:
    """For each count of cars in the morning: the chances of the evening's, and the mean rented."""
    evening, mean_rented = np.zeros((cars + 1, cars + 1)), np.zeros(cars + 1)
    for morning in range(cars + 1):
        for rented, chance in enumerate(poisson(requests, morning)):
            left = morning - rented
            evening[morning, left:] += chance * poisson(returns, cars - left)
            mean_rented[morning] += chance * rented
    return evening, mean_rented


class Queue(NamedTuple):
    free_servers: int
    priority: int  # of the customer at the head of the queue


@world("Which customers get a server; try the average reward")
def access_control(servers: int = 10, finish: float = 0.06) -> MDP:
    """Sutton and Barto's example 10.2. Each busy server becomes free with the chance `finish`."""
    servers, finish = check_count("servers", servers, 1, 500), check_number("finish", finish, 0, 1)
    finishing = [binomial(busy, finish, busy).tolist() for busy in range(servers + 1)]

    def step(queue: Queue, action: str) -> Outcomes:
        accepted = action == "accept"
        free = queue.free_servers - accepted
        for freed, chance in enumerate(finishing[servers - free]):
            for priority in PRIORITIES:
                yield (
                    chance / len(PRIORITIES),
                    Queue(free + freed, priority),
                    queue.priority * accepted,
                )

    return from_function(
        step,
        start=[Queue(servers, priority) for priority in PRIORITIES],
        actions=lambda queue: ["reject", "accept"] if queue.free_servers else ["reject"],
        gamma=0.99,
    )
