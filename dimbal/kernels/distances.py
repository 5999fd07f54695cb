"""Offers references to queries: float32 rules out nearly all of them, and float64 judges the rest.

Packets of queries walk the references' tree in convoy, so that a leaf is fetched once for all of them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from dimbal.kernels.boxes import Boxes
from dimbal.kernels.exact_distance import Best, Case, Metric, Rows, limit_for, offer
from dimbal.kernels.float32_filter import STRIP_ROWS, Sieve, reaches_box, sifted, suited
from dimbal.kernels.int16_filter import Screen, put_on_grid, screen_for, screened, seat, set_floors
from dimbal.kernels.jit import frozen, jit_in_place, jit_inlined, jit_step
from dimbal.kernels.simd import LANES, count_bits, equal_to, load, lowest_bit

_PACKETS = 16
_DEEPEST = 64
_FEWEST_COLUMNS_TO_SCREEN, _FEWEST_PACKETS_TO_SCREEN = 12, 4
_SHARE_OF_COLUMNS_TO_SCREEN = 0.45  # A glance at more takes longer than screening all.
_LEAVES_BETWEEN_GLANCES = 64


class _Convoy(NamedTuple):
    columns: np.ndarray  # (packets, columns, LANES)
    limits: np.ndarray  # (packets, LANES)
    lengths: np.ndarray  # (packets, LANES): how far each point is from the origin
    homes: np.ndarray  # (packets, LANES): a leaf, or -1
    sums: np.ndarray  # (STRIP_ROWS, LANES)
    stack: np.ndarray  # visits to make: a node, a bit for each packet that goes, and whether it goes home
    screen: Screen
    glance_to_screen: float


@np.errstate(over="ignore")  # A penalty past float32's range is infinite, as the limits then are.
def improved(best: Best, queries: Rows, references: Rows, boxes: Boxes, metric: Metric) -> Best:
    """The best once these references are seen too. For the farthest, they must be in falling length."""
    case = Case(
        Best(*(array.copy() for array in best)),
        Rows(*map(frozen, queries)),
        Rows(*map(frozen, references)),
        metric._replace(fill=frozen(metric.fill), scale=frozen(metric.scale)),
    )
    sieve = Sieve(len(metric.scale), np.float32(metric.penalty * metric.zoom * metric.zoom), metric.farthest)
    width, (starts, stops, children, _) = queries.points.shape[1], boxes.nodes.T
    may_screen = sieve.n_numeric == width >= _FEWEST_COLUMNS_TO_SCREEN and not metric.farthest
    leaf_rows = (stops - starts)[children == 0].max() if may_screen else 0
    convoy = _Convoy(
        columns=_on_cache_lines(_PACKETS, width, LANES),
        limits=_on_cache_lines(_PACKETS, LANES),
        lengths=np.zeros((_PACKETS, LANES)),
        homes=_on_cache_lines(_PACKETS, LANES),
        sums=_on_cache_lines(STRIP_ROWS, LANES),
        stack=np.zeros((_DEEPEST + _PACKETS * LANES, 3), np.int64),
        screen=screen_for(_on_cache_lines(_PACKETS, (width + 1) // 2, LANES), leaf_rows),
        glance_to_screen=_SHARE_OF_COLUMNS_TO_SCREEN * width if may_screen else np.inf,
    )
    if len(references.rows):
        _search(case, Boxes(*map(frozen, boxes)), sieve, convoy)
    return case.best


def _on_cache_lines(*shape: int) -> np.ndarray:
    room = np.zeros(math.prod(shape) + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)


@jit_in_place
def _search(case: Case, boxes: Boxes, sieve: Sieve, convoy: _Convoy) -> None:
    n_queries, width = case.queries.points.shape
    points, stack, glance = case.references.points, convoy.stack, float(width)
    leaves = 0
    for first in range(0, n_queries, _PACKETS * LANES):
        depth, is_seated = _board(convoy, case, first, boxes), False
        while depth:
            depth -= 1
            node, at_home = stack[depth, 0], stack[depth, 2]
            packets = _reaching(convoy, stack[depth, 1], node, boxes, points, sieve)
            child = boxes.nodes[node, 2]
            if packets and child:
                leader = convoy.columns[lowest_bit(packets)]
                near = _nearer(boxes, node, leader, np.int64(LANES // 2), sieve.farthest)
                stack[depth, 0], stack[depth, 1] = child + (near == child), packets
                stack[depth + 1, 0], stack[depth + 1, 1], stack[depth + 1, 2] = near, packets, False
                depth += 2
                continue
            leaf, screens = boxes.nodes[node], False
            if count_bits(packets) >= _FEWEST_PACKETS_TO_SCREEN and glance >= convoy.glance_to_screen:
                # Only a leaf that is not screened shows how long a glance must be.
                screens, leaves = leaves % _LEAVES_BETWEEN_GLANCES > 0, leaves + 1
            if screens:
                if not is_seated:
                    seat(convoy.screen, case.queries.points[first : first + _PACKETS * LANES])
                put_on_grid(convoy.screen, points[leaf[0] : leaf[1]])
                is_seated = True
            while packets:
                packet = lowest_bit(packets)
                packets &= packets - 1
                residents = equal_to(load(convoy.homes, packet), node)
                lanes = residents if at_home else ~residents
                glance = _visit(case, convoy, sieve, leaf, first, packet, lanes, glance, screens)


@jit_inlined
def _visit(
    case: Case,
    convoy: _Convoy,
    sieve: Sieve,
    leaf: np.ndarray,
    first: int,
    packet: int,
    lanes: int,
    glance: float,
    screens: bool,
) -> float:
    """Sift a leaf for some lanes of a packet, offer what survives, and tighten their limits."""
    columns, limits, sums = convoy.columns[packet], convoy.limits, convoy.sums
    first += packet * LANES
    lanes &= (1 << min(LANES, len(case.queries.rows) - first)) - 1
    if screens:
        set_floors(convoy.screen, packet, limits[packet])
    for start in range(leaf[0], leaf[1] if lanes else 0, STRIP_ROWS):
        strip = case.references.points[start : min(start + STRIP_ROWS, leaf[1])]
        survivors = ~(-2 << len(strip) - 1)
        if screens:
            survivors = screened(convoy.screen, packet, start - leaf[0], len(strip))
        survivors, next_glance = sifted(columns, load(limits, packet), strip, sums, survivors, glance, sieve)
        glance = glance if screens else next_glance
        while survivors:
            survivor = lowest_bit(survivors)
            survivors &= survivors - 1
            takers = lanes & suited(load(sums, survivor), load(limits, packet), sieve)
            while takers:
                lane = lowest_bit(takers)
                takers &= takers - 1
                offer(case, first + lane, start + survivor)
                worst = case.best.scores[first + lane, -1]
                limits[packet, lane] = limit_for(
                    worst, convoy.lengths[packet, lane], len(columns), case.metric
                )
    return glance


@jit_inlined
def _board(convoy: _Convoy, case: Case, first: int, boxes: Boxes) -> int:
    """Seat the queries from `first` on, and say how deep the stack is.

    A query with no limit yet gets a home, the leaf that it lies in, and visits that before the others.
    """
    points, metric, stack = case.queries.points, case.metric, convoy.stack
    n_packets, depth = min(_PACKETS, (len(points) - first + LANES - 1) // LANES), 1
    stack[0, 0], stack[0, 1], stack[0, 2] = 0, (1 << n_packets) - 1, False
    for packet in range(n_packets):
        columns, homes = convoy.columns[packet], convoy.homes[packet]
        for lane in range(LANES):
            place = first + packet * LANES + lane
            query = min(place, len(points) - 1)
            for column in range(len(columns)):
                columns[column, lane] = points[query, column]
            worst, length = case.best.scores[query, -1], _length(points[query], len(metric.scale))
            convoy.lengths[packet, lane], homes[lane] = length, -1
            convoy.limits[packet, lane] = limit_for(worst, length, len(columns), metric)
            if place != query:  # A spare lane, which nothing may suit.
                convoy.limits[packet, lane] = np.inf if metric.farthest else -1
            elif worst == np.inf and not metric.farthest:
                node: Any = np.int64(0)
                while boxes.nodes[node, 2]:
                    node = _nearer(boxes, node, columns, lane, metric.farthest)
                homes[lane] = node
        for lane in range(LANES):
            if homes[lane] >= 0 and lowest_bit(equal_to(load(convoy.homes, packet), homes[lane])) == lane:
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = homes[lane], 1 << packet, True
                depth += 1
    return depth


@jit_step
def _nearer(boxes: Boxes, node: int, columns: np.ndarray, lane: Any, farthest: bool) -> int:
    """The child of the node that is more promising for a lane."""
    child, split = boxes.nodes[node, 2], boxes.nodes[node, 3]
    return child + ((not farthest) & (columns[split, lane] > boxes.high[child, split]))


@jit_inlined
def _reaching(
    convoy: _Convoy, packets: int, node: int, boxes: Boxes, points: np.ndarray, sieve: Sieve
) -> int:
    """Those of the packets that a reference in the node may suit."""
    reaching = 0
    while packets:
        packet = lowest_bit(packets)
        packets &= packets - 1
        if sieve.farthest:
            longest = points[boxes.nodes[node, 0]]
            reaches = _reaches_far(convoy.lengths[packet], convoy.limits[packet], longest, sieve)
        else:
            limits = load(convoy.limits, packet)
            reaches = reaches_box(convoy.columns[packet], limits, boxes.low[node], boxes.high[node], sieve)
        reaching |= np.int64(reaches) << packet
    return reaching


@jit_step
def _reaches_far(lengths: np.ndarray, limits: np.ndarray, longest: np.ndarray, sieve: Sieve) -> bool:
    """Whether a point of this length, right opposite a lane's query, would be as far as its limit."""
    length = _length(longest, sieve.n_numeric)
    mismatches = (len(longest) - sieve.n_numeric) * np.float64(sieve.penalty)
    for lane in range(LANES):
        if not np.float32((lengths[lane] + length) ** 2 + mismatches) < limits[lane]:
            return True
    return False


@jit_step
def _length(point: np.ndarray, n_numeric: int) -> float:
    total = 0.0
    for column in range(n_numeric):
        total += np.float64(point[column]) * point[column]
    return np.sqrt(total)
