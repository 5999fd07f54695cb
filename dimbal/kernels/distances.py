"""Compares queries with references: filters rule out nearly all pairs, and the rest are measured in float64.

A packet is `LANES` queries, one in each lane of a SIMD vector. Several packets walk the references' tree
together, so that a leaf is fetched once for all of them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from dimbal.kernels.boxes import Boxes
from dimbal.kernels.direction_filter import Tiles, aim, filter_by_direction, radius_for
from dimbal.kernels.exact_distance import (
    Best,
    Metric,
    Rows,
    SearchData,
    in_both_types,
    limit_for,
    measure_pair,
    worst_of,
)
from dimbal.kernels.float32_filter import (
    STRIP_ROWS,
    FilterSettings,
    filter_strip,
    lanes_within_limit,
    reaches_box,
)
from dimbal.kernels.int16_filter import Grid, empty_grid, filter_on_grid, put_on_grid, set_floors, set_queries
from dimbal.kernels.jit import frozen, jit_in_place, jit_inlined, jit_step
from dimbal.kernels.simd import LANES, count_bits, equal_to, load, lowest_bit

_PACKETS = 16
_MAX_DEPTH = 64
_FEWEST_COLUMNS_FOR_GRID, _FEWEST_PACKETS_FOR_GRID = 12, 2
_LEADING_SHARE_FOR_GRID = 0.45  # Summing more in float32 takes longer than summing all in int16.
_MOST_SHARE_LEFT_BY_DIRECTION = 0.85  # If it leaves more, it costs more than it saves.
_LEAVES_AVERAGED = 16  # for that share. While the filter is off, one leaf in this many still measures it.
_LEAVES_BETWEEN_MEASUREMENTS = 64


class Index(NamedTuple):
    references: Rows  # in the order of the tree or, to find the farthest, longest first
    boxes: Boxes
    tiles: Tiles


class _Workspace(NamedTuple):
    columns: np.ndarray  # (packets, columns, LANES)
    limits: np.ndarray  # (packets, LANES)
    radii: np.ndarray  # (packets, LANES): the limits, as the direction filter takes them
    centres: np.ndarray  # (packets, columns of the tiles)
    direction: np.ndarray  # (columns of the tiles,)
    candidates: np.ndarray  # (packets, strips of a leaf): a bit for each point that its direction leaves
    lengths: np.ndarray  # (packets, LANES): how far each point is from the origin
    start_leaves: np.ndarray  # (packets, LANES): the leaf that each query visits first, or -1
    sums: np.ndarray  # (STRIP_ROWS, LANES)
    stack: np.ndarray  # visits to make: a node, a bit for each packet, and whether the node is a start leaf
    grid: Grid
    n_leading_for_grid: float  # The grid is used when the float32 filter needs this many leading columns.


@np.errstate(over="ignore")  # A penalty past float32's range is infinite, as the limits then are.
def updated_best(best: Best, queries: Rows, index: Index, metric: Metric) -> Best:
    """A copy of `best` that includes the references in the index."""
    references, boxes, tiles = index
    data = SearchData(
        Best(*(array.copy() for array in best)),
        _frozen_rows(queries),
        _frozen_rows(references),
        Metric(frozen(metric.fill), frozen(metric.scale), frozen(metric.penalty), *metric[3:]),
    )
    penalty = np.float32(metric.penalty.min() * metric.zoom * metric.zoom)
    settings = FilterSettings(metric.scale.shape[1], penalty, metric.farthest)
    width, (starts, stops, children, _) = queries.points.shape[1], boxes.nodes.T
    may_use_grid = settings.n_numeric == width >= _FEWEST_COLUMNS_FOR_GRID and not metric.farthest
    leaf_rows = (stops - starts)[children == 0].max()
    work = _Workspace(
        columns=_aligned_zeros(_PACKETS, width, LANES),
        limits=_aligned_zeros(_PACKETS, LANES),
        radii=_aligned_zeros(_PACKETS, LANES),
        centres=_aligned_zeros(_PACKETS, tiles.centres.shape[1]),
        direction=_aligned_zeros(tiles.centres.shape[1]),
        candidates=np.zeros((_PACKETS, leaf_rows // STRIP_ROWS + 1), np.int64),
        lengths=np.zeros((_PACKETS, LANES)),
        start_leaves=_aligned_zeros(_PACKETS, LANES),
        sums=_aligned_zeros(STRIP_ROWS, LANES),
        stack=np.zeros((_MAX_DEPTH + _PACKETS * LANES, 3), np.int64),
        grid=empty_grid(_aligned_zeros(_PACKETS, (width + 1) // 2, LANES), leaf_rows * may_use_grid),
        n_leading_for_grid=_LEADING_SHARE_FOR_GRID * width if may_use_grid else np.inf,
    )
    if len(references.rows):
        vectors = Tiles(frozen(tiles.values).reshape(-1, LANES), frozen(tiles.centres))
        _search(data, Boxes(*map(frozen, boxes)), vectors, settings, work)
    return data.best


def _frozen_rows(rows: Rows) -> Rows:
    return Rows._make([*map(frozen, rows[:-1]), in_both_types(rows.numbers)])


def _aligned_zeros(*shape: int) -> np.ndarray:
    buffer = np.zeros(math.prod(shape) + 16, np.float32)
    return buffer[-buffer.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)


@jit_in_place
def _search(data: SearchData, boxes: Boxes, tiles: Tiles, settings: FilterSettings, work: _Workspace) -> None:
    n_queries, width = data.queries.points.shape
    points, stack, n_leading = data.references.points, work.stack, float(width)
    leaves, n_visited, share_left = 0, 0, 0.0
    for first in range(0, n_queries, _PACKETS * LANES):
        depth, grid_has_queries = _load_queries(work, data, first, boxes), False
        while depth:
            depth -= 1
            node, is_start_leaf = stack[depth, 0], stack[depth, 2]
            packets = _packets_in_range(work, stack[depth, 1], node, boxes, points, settings)
            child = boxes.nodes[node, 2]
            if packets and child:
                first_packet = work.columns[lowest_bit(packets)]
                near = _nearer_child(boxes, node, first_packet, np.int64(LANES // 2), settings.farthest)
                stack[depth, 0], stack[depth, 1] = child + (near == child), packets
                stack[depth + 1, 0], stack[depth + 1, 1], stack[depth + 1, 2] = near, packets, False
                depth += 2
                continue
            if not packets:
                continue
            leaf, use_grid = boxes.nodes[node], False
            n_visited, n_given = n_visited + 1, count_bits(packets) * (leaf[1] - leaf[0])
            use_direction = share_left < _MOST_SHARE_LEFT_BY_DIRECTION or not n_visited % _LEAVES_AVERAGED
            centre = tiles.centres[node, : tiles.centres.shape[1] * use_direction]
            packets, n_candidates = _find_candidates(work, packets, leaf, tiles.values, centre)
            if use_direction and not is_start_leaf:
                share_left += (n_candidates / n_given - share_left) / _LEAVES_AVERAGED
            is_busy = n_candidates >= _FEWEST_PACKETS_FOR_GRID * (leaf[1] - leaf[0])
            if is_busy and n_leading >= work.n_leading_for_grid:
                # Now and then a leaf skips the grid, to measure `n_leading` again.
                use_grid, leaves = leaves % _LEAVES_BETWEEN_MEASUREMENTS > 0, leaves + 1
            if use_grid:
                if not grid_has_queries:
                    set_queries(work.grid, data.queries.points[first : first + _PACKETS * LANES])
                put_on_grid(work.grid, points[leaf[0] : leaf[1]])
                grid_has_queries = True
            while packets:
                packet = lowest_bit(packets)
                packets &= packets - 1
                starting_here = equal_to(load(work.start_leaves, packet), node)
                lanes = starting_here if is_start_leaf else ~starting_here
                n_leading = _visit_leaf(data, work, settings, leaf, first, packet, lanes, n_leading, use_grid)


@jit_inlined
def _find_candidates(
    work: _Workspace, packets: int, leaf: np.ndarray, vectors: np.ndarray, centre: np.ndarray
) -> tuple[int, int]:
    """Set the packets' candidates in a leaf. Return the packets that have any, and how many they have.

    With an empty `centre`, every point is a candidate.
    """
    remaining = total = 0
    while packets:
        packet = lowest_bit(packets)
        packets &= packets - 1
        radii = load(work.radii, packet)
        floor = aim(work.direction, centre, work.centres[packet], work.columns[packet], radii)
        for strip, start in enumerate(range(leaf[0], leaf[1], STRIP_ROWS)):
            candidates = ~(-2 << min(STRIP_ROWS, leaf[1] - start) - 1)
            if len(centre):
                candidates &= filter_by_direction(vectors, start, work.direction, floor)
            work.candidates[packet, strip] = candidates
            remaining, total = remaining | np.int64(candidates != 0) << packet, total + count_bits(candidates)
    return remaining, total


@jit_inlined
def _visit_leaf(
    data: SearchData,
    work: _Workspace,
    settings: FilterSettings,
    leaf: np.ndarray,
    first: int,
    packet: int,
    lanes: int,
    n_leading: float,
    use_grid: bool,
) -> float:
    """Filter a leaf's candidates for some lanes, measure the pairs that pass, and tighten the limits."""
    columns, limits, sums = work.columns[packet], work.limits, work.sums
    first += packet * LANES
    lanes &= (1 << min(LANES, len(data.queries.rows) - first)) - 1
    if use_grid:
        set_floors(work.grid, packet, limits[packet])
    for start in range(leaf[0], leaf[1] if lanes else 0, STRIP_ROWS):
        strip = data.references.points[start : min(start + STRIP_ROWS, leaf[1])]
        survivors = work.candidates[packet, (start - leaf[0]) // STRIP_ROWS]
        if use_grid:
            survivors = filter_on_grid(work.grid, packet, start - leaf[0], survivors)
        if not survivors:
            continue
        survivors, next_n_leading = filter_strip(
            columns, load(limits, packet), strip, sums, survivors, n_leading, settings
        )
        n_leading = n_leading if use_grid else next_n_leading
        while survivors:
            survivor = lowest_bit(survivors)
            survivors &= survivors - 1
            passing = lanes & lanes_within_limit(load(sums, survivor), load(limits, packet), settings)
            while passing:
                lane = lowest_bit(passing)
                passing &= passing - 1
                if measure_pair(data, first + lane, start + survivor):
                    _set_limit(work, packet, lane, worst_of(data.best.scores[first + lane]), data.metric)
    return n_leading


@jit_inlined
def _set_limit(work: _Workspace, packet: int, lane: int, worst: float, metric: Metric) -> None:
    length = work.lengths[packet, lane]
    work.limits[packet, lane] = limit = limit_for(worst, length, work.columns.shape[1], metric)
    if len(work.direction):
        work.radii[packet, lane] = radius_for(limit, length)


@jit_inlined
def _load_queries(work: _Workspace, data: SearchData, first: int, boxes: Boxes) -> int:
    """Load the packets with the queries from `first` on, and return the depth of the stack.

    A query that has no limit yet starts with the leaf that contains it, which gives it a tight one.
    """
    points, metric, stack = data.queries.points, data.metric, work.stack
    n_packets, depth = min(_PACKETS, (len(points) - first + LANES - 1) // LANES), 1
    stack[0, 0], stack[0, 1], stack[0, 2] = 0, (1 << n_packets) - 1, False
    for packet in range(n_packets):
        columns, centre, start_leaves = work.columns[packet], work.centres[packet], work.start_leaves[packet]
        for lane in range(LANES):
            place = first + packet * LANES + lane
            query = min(place, len(points) - 1)
            for column in range(len(columns)):
                columns[column, lane] = points[query, column]
            for column in range(len(centre)):
                centre[column] = (centre[column] if lane else 0) + points[query, column] / np.float32(LANES)
            worst, length = worst_of(data.best.scores[query]), _length(points[query], metric.scale.shape[1])
            work.lengths[packet, lane], start_leaves[lane] = length, -1
            _set_limit(work, packet, lane, worst, metric)
            if place != query:  # An unused lane gets a limit that nothing passes.
                work.limits[packet, lane], work.radii[packet, lane] = np.inf if metric.farthest else -1, 0
            elif worst == np.inf and not metric.farthest:
                node: Any = np.int64(0)
                while boxes.nodes[node, 2]:
                    node = _nearer_child(boxes, node, columns, np.int64(lane), metric.farthest)
                start_leaves[lane] = node
        for lane in range(LANES):
            if (
                start_leaves[lane] >= 0
                and lowest_bit(equal_to(load(work.start_leaves, packet), start_leaves[lane])) == lane
            ):
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = start_leaves[lane], 1 << packet, True
                depth += 1
    return depth


@jit_step
def _nearer_child(boxes: Boxes, node: int, columns: np.ndarray, lane: Any, farthest: bool) -> int:
    """The child of the node that is more promising for a lane."""
    child, split = boxes.nodes[node, 2], boxes.nodes[node, 3]
    return child + ((not farthest) & (columns[split, lane] > boxes.high[child, split]))


@jit_inlined
def _packets_in_range(
    work: _Workspace, packets: int, node: int, boxes: Boxes, points: np.ndarray, settings: FilterSettings
) -> int:
    """A bit for each of the packets for which a reference in the node may be within a limit."""
    reaching = 0
    while packets:
        packet = lowest_bit(packets)
        packets &= packets - 1
        if settings.farthest:
            longest = points[boxes.nodes[node, 0]]
            reaches = _reaches_far(work.lengths[packet], work.limits[packet], longest, settings)
        else:
            limits = load(work.limits, packet)
            reaches = reaches_box(work.columns[packet], limits, boxes.low[node], boxes.high[node], settings)
        reaching |= np.int64(reaches) << packet
    return reaching


@jit_step
def _reaches_far(
    lengths: np.ndarray, limits: np.ndarray, longest: np.ndarray, settings: FilterSettings
) -> bool:
    """Whether a point as long as `longest`, directly opposite a lane's query, would reach its limit."""
    length = _length(longest, settings.n_numeric)
    mismatches = (len(longest) - settings.n_numeric) * np.float64(settings.penalty)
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
