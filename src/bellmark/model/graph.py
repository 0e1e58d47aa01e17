"""Searches of a directed graph whose node n has the edges `target[first[n]:first[n + 1]]`.

A target past the last node stands for the end of the episode.
"""

from typing import TypeAlias

import numpy as np

from bellmark.core.arrays import Indices
from bellmark.core.compiled import kernel
from bellmark.model.rows import span

Graph: TypeAlias = tuple[Indices, Indices]  # first, target


@kernel
def reverse(first: Indices, target: Indices, n_targets: int) -> Graph:
    """The graph with its edges turned round, and repeated edges dropped."""
    n_nodes = len(first) - 1
    start, last_seen = np.zeros(n_targets + 2, np.uint32), np.zeros(n_targets, np.uint32)
    cuts, distinct = np.zeros(n_nodes + 1, np.uint32), np.empty(len(target) + 1, np.uint32)
    size = np.uint64(0)
    for node in range(n_nodes):
        for edge in span(first, node):
            other = target[edge]
            distinct[size] = other  # a repeat is written over, which is cheaper than a branch
            size += np.uint64(last_seen[other] != node + 1)
            last_seen[other] = node + 1
        cuts[node + 1] = size
    for edge in range(size):
        start[distinct[edge] + 2] += 1
    for node in range(n_targets):
        start[node + 2] += start[node + 1]
    source = np.empty(np.int64(size), np.uint32)
    for node in range(n_nodes):
        for edge in span(cuts, node):
            source[start[distinct[edge] + 1]] = node
            start[distinct[edge] + 1] += 1
    return start[: n_targets + 1], source


@kernel
def breadth_first(first: Indices, target: Indices, roots: Indices) -> tuple[Indices, Indices]:
    """The nodes that the roots reach, nearest first, and each node's depth (-1 if unreached)."""
    n_nodes = len(first) - 1
    order, depth = np.empty(n_nodes + 1, np.uint32), np.empty(n_nodes + 1, np.int32)
    for node in range(n_nodes):
        depth[node] = -1
    depth[n_nodes] = 0
    head = count = 0
    for root in roots:
        order[count], depth[root] = root, 0
        count += 1
    while head < count:
        node = order[head]
        head += 1
        for edge in span(first, node):
            if depth[target[edge]] < 0:
                order[count], depth[target[edge]] = target[edge], depth[node] + 1
                count += 1
    return order[:count], depth[:n_nodes]


@kernel
def topological(first: Indices, target: Indices) -> tuple[Indices, int]:
    """Nodes in an order that every edge follows, and a bound on the length of any path.

    It leaves out the nodes on a cycle or after one.
    """
    n_nodes = len(first) - 1
    waiting, order = np.zeros(n_nodes, np.uint32), np.empty(n_nodes, np.uint32)
    for other in target:
        waiting[other] += 1
    head = count = layer_end = n_layers = 0
    for node in range(n_nodes):
        order[count] = node
        count += waiting[node] == 0
    while head < count:
        if head == layer_end:
            layer_end, n_layers = count, n_layers + 1
        for edge in span(first, order[head]):
            waiting[target[edge]] -= 1
            if waiting[target[edge]] == 0:
                order[count] = target[edge]
                count += 1
        head += 1
    return order[:count], n_layers


@kernel
def strong_components(first: Indices, target: Indices) -> Indices:
    """Each node's component, by Tarjan's method. No edge leads to a higher-numbered component."""
    n_nodes = len(first) - 1
    component = np.zeros(n_nodes, np.uint32)  # from 1 while searching, so that 0 is "none yet"
    found_at, lowest = np.zeros(n_nodes, np.uint32), np.empty(n_nodes, np.uint32)
    path, waiting = np.empty(n_nodes, np.uint32), np.empty(n_nodes, np.uint32)
    next_edge = np.empty(n_nodes, np.uint32)
    clock = n_waiting = n_components = 0
    for root in range(n_nodes):
        path[0], top = root, 0 if found_at[root] == 0 else -1
        while top >= 0:
            node = path[top]
            if found_at[node] == 0:
                clock += 1
                found_at[node], lowest[node], next_edge[node] = clock, clock, first[node]
                waiting[n_waiting] = node
                n_waiting += 1
            edge = np.int64(next_edge[node])
            while edge < first[node + 1]:
                other = target[edge]
                if other < n_nodes and component[other] == 0:
                    if found_at[other] == 0:
                        break
                    lowest[node] = min(lowest[node], lowest[other])
                edge += 1
            if edge < first[node + 1]:  # descend, and look at this edge again on the way back
                top += 1
                next_edge[node], path[top] = edge, target[edge]
                continue
            top -= 1
            if lowest[node] == found_at[node]:
                n_components += 1
                while component[node] == 0:
                    n_waiting -= 1
                    component[waiting[n_waiting]] = n_components
    for node in range(n_nodes):
        component[node] -= 1
    return component
