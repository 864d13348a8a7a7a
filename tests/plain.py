"""Slow, obvious versions of the test, of a back end and of the learners, to check the fast ones against."""

import functools
import itertools
import math

import networkx as nx
import numpy as np

from gpubn.arrays import Lists, offsets
from gpubn.backends.chi_square import log_tail
from gpubn.backends.interface import Shortlists


def statistic(codes, xlogx, x, y, given):
    """Half of G², in the fixed point of `xlogx`."""
    rows = codes[[x, y, *given]]
    rows = rows[:, (rows != 255).all(0)].astype(np.int64)
    stratum = np.zeros(rows.shape[1], np.int64)
    for row in rows[2:]:
        stratum = np.unique(stratum * 256 + row, return_inverse=True)[1]

    def total(x_codes, y_codes):
        return int(xlogx[np.unique((stratum * 256 + x_codes) * 256 + y_codes, return_counts=True)[1]].sum())

    return total(rows[0], rows[1]) - total(rows[0], 0) - total(0, rows[1]) + total(0, 0)


def g2_log_p(codes, levels, xlogx, scale):
    @functools.cache
    def log_p(x, y, given):
        df = (int(levels[x]) - 1) * (int(levels[y]) - 1) * math.prod(int(levels[z]) for z in given)
        return log_tail(np.array([2 * statistic(codes, xlogx, x, y, given) / scale]), np.array([float(df)]))[0]

    return lambda x, y, given: log_p(min(x, y), max(x, y), tuple(sorted(given)))


def oracle_log_p(dag):
    """d-separation, with arbitrary but fixed strengths for dependent pairs."""

    @functools.cache
    def log_p(pair, given):
        return 0.0 if nx.is_d_separator(dag, *pair, set(given)) else -5.0 - hash((pair, given)) % 7

    return lambda x, y, given: log_p((min(x, y), max(x, y)), tuple(sorted(given)))


def subsets(pool, largest=None):
    """By size, then colexicographically."""
    for size in range(len(pool) + 1 if largest is None else min(largest, len(pool)) + 1):
        for positions in sorted(itertools.combinations(range(len(pool)), size), key=lambda chosen: chosen[::-1]):
            yield tuple(pool[position] for position in positions)


class PlainBackend:
    def __init__(self, n_variables, log_p, alpha=0.05):
        self.n_variables, self._log_p, self.log_alpha, self.tests_run = n_variables, log_p, math.log(alpha), 0

    def for_blankets(self):
        return self

    def search_seconds(self, search, n_candidates):
        return 1e-4 * (search.end - search.first) * (n_candidates + 1)

    def df_classes(self):
        return np.arange(self.n_variables) // 4

    def lowest(self, search, candidates):
        """Its statistic is the log p itself."""
        return np.array([log_p for scores in self.weakest(search, candidates) for log_p in scores.values()])

    def log_p(self, found):
        return found

    def weakest(self, search, candidates):
        """Per item, each candidate's largest log p."""
        lists = candidates if isinstance(candidates, Lists) else candidates.to_lists().take(search.target)
        for item, (row, x, n_fixed, first, end) in enumerate(zip(*(f.tolist() for f in search[1:]), strict=True)):
            pool = search.pools.row(row).tolist()
            free, fixed = pool[: len(pool) - n_fixed], tuple(pool[len(pool) - n_fixed :])
            sets = [subset + fixed for subset in itertools.islice(subsets(free), first, end)]
            tested = {y: [self._log_p(x, y, z) for z in sets if y not in z] for y in lists.row(item).tolist()}
            yield {y: max(log_ps, default=-math.inf) for y, log_ps in tested.items()}

    def eliminate(self, search, candidates, mutual):
        found = zip(search.target, self.weakest(search, candidates), strict=True)
        pairs = [(x, y) for x, scores in found for y, log_p in scores.items() if log_p > self.log_alpha]
        pairs += [pair[::-1] for pair in pairs] * mutual
        return candidates.without(*np.array(pairs, np.int64).reshape(-1, 2).T).bits

    def shortlist(self, search, candidates, keep_all):
        kept = [
            [(y, p) for y, p in scores.items() if p <= self.log_alpha] for scores in self.weakest(search, candidates)
        ]
        members, scores = np.array([pair for pairs in kept for pair in pairs]).reshape(-1, 2).T
        lists = Lists(offsets(np.array([len(pairs) for pairs in kept], np.int64)), members.astype(np.int32))
        return self.eliminate(search, candidates, False), Shortlists(lists, scores.astype(np.float32))

    def order(self, search, candidates):
        bits, listed = self.shortlist(search, candidates, None)
        return bits, listed.lists


class PlainLearner:
    """One test at a time, as docs/learners.md puts it."""

    def __init__(self, n_variables, log_p, alpha, largest, admission=None):
        self.log_admission = math.log(admission or alpha)
        self.nodes, self.log_p, self.log_alpha, self.largest = range(n_variables), log_p, math.log(alpha), largest

    def weakest(self, x, y, pool):
        return max(self.log_p(x, y, given) for given in subsets([z for z in pool if z != y], self.largest))

    def shrink(self, x, blanket):
        for y in list(blanket):
            if self.log_p(x, y, [z for z in blanket if z != y]) > self.log_alpha:
                blanket.remove(y)

    def blanket(self, x, algorithm):
        blanket, seen = [], [set()]
        while True:
            scored = [(self.log_p(x, y, blanket), y) for y in self.nodes if y != x and y not in blanket]
            dependent = [pair for pair in scored if pair[0] <= self.log_admission]
            if not dependent:
                break
            blanket.append((dependent[0] if algorithm == "gs" else min(dependent))[1])
            if algorithm == "inter-iamb":
                self.shrink(x, blanket)
                if set(blanket) in seen:
                    break
                seen.append(set(blanket))
        if algorithm != "inter-iamb":
            self.shrink(x, blanket)
        return blanket

    def neighbours(self, x, algorithm):
        members, others = [], [y for y in self.nodes if y != x]
        if algorithm == "mmpc":
            while others := [y for y in others if y not in members and self.weakest(x, y, members) <= self.log_alpha]:
                members.append(min(others, key=lambda y: self.weakest(x, y, members)))
        else:
            for y in sorted(others, key=lambda y: self.log_p(x, y, ())):
                members += [y] * bool(self.weakest(x, y, members) <= self.log_alpha)
        return [y for y in members if self.weakest(x, y, members) <= self.log_alpha]

    def pc_stable(self):
        graph = nx.complete_graph(self.nodes)
        for level in self.nodes if self.largest is None else range(self.largest + 1):
            frozen = graph.copy()
            for x, y in frozen.to_directed().edges:
                sets = itertools.combinations(set(frozen[x]) - {y}, level)
                if any(self.log_p(x, y, given) > self.log_alpha for given in sets):
                    graph.remove_edges_from([(x, y)])
        return set(graph.to_directed().edges)

    def skeleton(self, algorithm):
        if algorithm == "pc-stable":
            return self.pc_stable()
        find = self.neighbours if algorithm in ("mmpc", "si-hiton-pc") else self.blanket
        lists = [find(x, algorithm) for x in self.nodes]
        lists = [[y for y in lists[x] if x in lists[y]] for x in self.nodes]
        pairs = {(x, y) for x in self.nodes for y in lists[x]}
        if find == self.blanket:
            for x, y in list(pairs):
                if self.weakest(x, y, lists[x]) > self.log_alpha and len(lists[x]) <= len(lists[y]):
                    pairs -= {(x, y), (y, x)}
        return pairs

    def colliders(self, graph):
        found = []
        for x, y in itertools.combinations(self.nodes, 2):
            if graph.has_edge(x, y):
                continue
            tested, last = [], min(5, 5 if self.largest is None else self.largest)
            for size in range(6):
                if size <= last and set(graph[x]) & set(graph[y]):
                    sets = [given for end in (x, y) for given in itertools.combinations(graph[end], size)]
                    tested += [(given, self.log_p(x, y, given)) for given in sets]
                    last = min(last, size + 1) if max(log_p for _, log_p in tested) > self.log_alpha else last
            for z in set(graph[x]) & set(graph[y]):
                within = max((log_p for given, log_p in tested if z in given), default=-math.inf)
                without = max(log_p for given, log_p in tested if z not in given)
                found += [(within - without, x, z, y)] * bool(within <= self.log_alpha and within < without)
        return [triple[1:] for triple in sorted(found)]

    def learn(self, algorithm):
        graph = nx.empty_graph(self.nodes)
        graph.add_edges_from(self.skeleton(algorithm))
        return orient(graph, self.colliders(graph))


def orient(graph, colliders):
    """Arcs, with an undirected edge both ways."""
    arrows = nx.empty_graph(graph, nx.DiGraph)
    for x, z, y in colliders:
        if not nx.has_path(arrows, z, x) and not nx.has_path(arrows, z, y):
            arrows.add_edges_from([(x, z), (y, z)])

    def undirected(a):
        return [b for b in graph[a] if not arrows.has_edge(a, b) and not arrows.has_edge(b, a)]

    def implied(a, b):
        sides = [c for c in undirected(a) if arrows.has_edge(c, b)]
        return (
            any(not graph.has_edge(c, b) for c in arrows.pred[a])
            or any(arrows.has_edge(c, b) for c in arrows[a])
            or any(not graph.has_edge(c, d) for c, d in itertools.combinations(sides, 2))
        )

    while True:
        before = arrows.number_of_edges()
        listed = sorted((a, b) for a in graph for b in undirected(a) if implied(a, b) and not nx.has_path(arrows, b, a))
        for a, b in listed:
            if (b, a) not in listed and not nx.has_path(arrows, b, a):
                arrows.add_edge(a, b)
        if arrows.number_of_edges() == before:
            return set(arrows.edges) | {(a, b) for a in graph for b in undirected(a)}


def cpdag(dag):
    """By Chickering's (1995) labelling of compelled edges, which shares nothing with Meek's rules."""
    place = {node: position for position, node in enumerate(nx.topological_sort(dag))}
    compelled = {}
    for y in place:
        parents = sorted(dag.pred[y], key=place.get)
        if not parents:
            continue
        x = parents[-1]
        forced = [w for w in dag.pred[x] if compelled[w, x]]
        all_compelled = any(w not in parents for w in forced) or any(z != x and z not in dag.pred[x] for z in parents)
        compelled |= {(z, y): all_compelled or z in forced for z in parents}
    return set(dag.edges) | {(b, a) for (a, b), is_compelled in compelled.items() if not is_compelled}
