"""From a partially directed graph to a DAG (Dor and Tarsi 1992)."""

import heapq

from gpubn.errors import some, warn
from gpubn.results.network import Edge, Network, turn_measures
from gpubn.simulation.model import parents_first


def to_dag(network: Network) -> Network:
    """Arcs keep their direction. What had to be chosen is warned of, and recorded under `dag` in the summary."""
    names, number = network.nodes, {name: i for i, name in enumerate(network.nodes)}
    parents: list[set[int]] = [set() for _ in names]
    undirected: list[set[int]] = [set() for _ in names]
    for source, target, directed, _ in network.edge_list:
        (parents if directed else undirected)[number[target]].add(number[source])
        if not directed:
            undirected[number[source]].add(number[target])
    parents_first(dict(enumerate(parents)), names, "The network")
    n_chosen = sum(not edge.directed for edge in network.edge_list)
    if not n_chosen:
        return network

    order, colliders = _remove_sinks(parents, undirected)
    place, at_colliders = {names[node]: i for i, node in enumerate(order)}, sorted(names[node] for node in colliders)
    turned = [place[edge.source] < place[edge.target] for edge in network.edge_list]
    edges = (
        Edge(*((b, a) if turn else (a, b)), True, kind)
        for (a, b, _, kind), turn in zip(network.edge_list, turned, strict=True)
    )
    outcome = (
        f"No choice agrees with all the learned arcs, so there are new colliders at {some(at_colliders)}."
        if colliders
        else "The data cannot tell this choice from others, so do not read those arcs as causes."
    )
    warn(message := f"Directions were chosen for {n_chosen:,} undirected edge(s). {outcome}")
    summary = network.summary | {
        "directed_edges": len(network.edge_list),
        "dag": {"chosen_directions": n_chosen, "new_colliders_at": at_colliders},
        "warnings": [*network.summary.get("warnings", ()), message],
    }
    return Network(names, tuple(edges), summary, turn_measures(network.measures, turned), network.confidence)


def _remove_sinks(parents: list[set[int]], undirected: list[set[int]]) -> tuple[list[int], list[int]]:
    """The nodes, children first; and those at which a collider could not be avoided.

    A node without children can take all its edges as parents if each undirected neighbour is adjacent to all its other
    neighbours. If none can, no consistent extension exists, and the one with the fewest neighbours goes anyway.
    """
    adjacent, n_children = [set(others) for others in undirected], [0] * len(parents)
    for node, family in enumerate(parents):
        for parent in family:
            adjacent[node].add(parent)
            adjacent[parent].add(node)
            n_children[parent] += 1
    waiting: list[tuple[int, int]] = []
    safe, removed = set(), set()

    def offer(node: int) -> None:
        if n_children[node] or node in safe:  # removing others never makes a safe node unsafe
            return
        around = adjacent[node]
        if all(len(adjacent[y]) >= len(around) and len(around - adjacent[y]) == 1 for y in undirected[node]):
            safe.add(node)
        heapq.heappush(waiting, (0 if node in safe else len(around), -node))  # ties lead to the later name

    for node in range(len(parents)):
        offer(node)
    order = []
    while waiting:
        if (node := -heapq.heappop(waiting)[1]) in removed:
            continue
        removed.add(node)
        order.append(node)
        for other in adjacent[node]:
            adjacent[other].remove(node)
            undirected[other].discard(node)
            n_children[other] -= other in parents[node]
        for other in adjacent[node]:
            offer(other)
    return order, [node for node in order if node not in safe]
