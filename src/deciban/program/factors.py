"""Lowering a model's finite variables to tables of log density.

Every element of a discrete site is a variable. The traced graph says which sites a term depends on, and
plates and scans say which of their elements. Variables that share no term get the same colour and are varied
together, so a mixture of any length takes one run of the model for each component, and a Markov chain one for
each pair of states.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from deciban.errors import DecibanError, listing
from deciban.program.graph import Graph
from deciban.program.model import Model, Site
from deciban.program.runtime import PerDraw, tracing

Terms = Mapping[str, Any]  # site → its log density, element by element
TermsAt = Callable[[Mapping[str, Any]], Terms]  # from values of the discrete sites

MOST_TABLE_CELLS = 2**16
MOST_CELLS = 2**27
_PROBES = 48
_POOLING = ("reduce_", "arg", "dot_general", "scatter")  # how the names of such operations start
_ABSENT = -1  # a variable from before the start of a scan


class Block(NamedTuple):
    """Factors of one shape, from some elements of one site's term."""

    site: str
    elements: np.ndarray  # (factor,), in the flattened term
    scopes: np.ndarray  # (factor, place): variables
    runs: np.ndarray  # (state of each place…, factor or 1): the run of the model that gives each cell


class Factors:
    """The factors of a model, and the runs of it that fill their tables."""

    def __init__(self, model: Model, terms_at: TermsAt) -> None:
        self.model, self.sites = model, model.having("discrete")
        for site in self.sites:
            if not site.states:
                raise DecibanError(
                    f"The variable {site.name!r} is discrete and unobserved, and its values cannot be "
                    "listed, so it cannot be summed out. Observe it, or give it a finite distribution such "
                    "as Categorical."
                )
        ends = np.cumsum([site.size for site in self.sites], dtype=int)
        self.variables = {
            site.name: np.arange(end - site.size, end).reshape(site.shape)
            for site, end in zip(self.sites, ends, strict=True)
        }
        self.sizes = np.repeat([len(site.states) for site in self.sites], [site.size for site in self.sites])
        self.blocks: list[Block] = []
        self.runs = np.zeros((1, len(self.sizes)), int)  # (run, variable): states
        self.probed: dict[str, np.ndarray] = {}  # each term in each run

        example = self.values(self.runs[0])
        with tracing():
            graph = self.graph = Graph(terms_at, example)
        names = sorted(example)
        self._parents = {
            term: [model.sites[names[place]] for place in sorted(places)]
            for term, places in graph.arranged(graph.sources()).items()
        }
        self._shapes = {
            term: graph.types[number].shape for term, number in graph.arranged(graph.outputs).items()
        }
        self._plan(graph)

    def values(self, states: Any) -> dict[str, Any]:
        """Each site's value, from states along the last axis."""
        return {site.name: states[..., self.variables[site.name]] + site.states.start for site in self.sites}

    def _plan(self, graph: Graph) -> None:
        """Try the plates and scans: a term that reads beyond them gets all its parents' elements."""
        probes = _probes(self.sizes)
        evaluate = PerDraw(graph, self.values(probes[0]), most=32)
        entangled = self._reading_totals(graph)
        while True:
            self._lay_out({term: self._scopes(term, term in entangled) for term in self._shapes})
            terms = evaluate(self.values(np.concatenate([self.runs, probes])))
            self.probed = {name: term[:-_PROBES] for name, term in terms.items()}
            wrong = {
                block.site
                for block, table in zip(self.blocks, self.tables(self.probed), strict=True)
                if not _agree(block, table, probes, terms[block.site][-_PROBES:])
            }
            if wrong <= entangled:
                return
            entangled |= wrong

    def _reading_totals(self, graph: Graph) -> set[str]:
        """The terms that read a total over a plate, such as `z.sum() == 1`, which probes could miss.

        Such a value has fewer elements than the term has separate parts of `z` to read.
        """
        names, varying = sorted(self.variables), graph.varying()
        fewest: dict[int, dict[int, int]] = {}  # value → site's place → the smallest total on the way from it
        for operation in graph.operations:
            found: dict[int, int] = {}
            for number in operation.inputs:
                for place, size in fewest.get(number, {}).items():
                    found[place] = min(size, found.get(place, size))
            if operation.primitive.name.startswith(_POOLING):
                size = graph.size(operation.outputs[0])
                for place in varying.get(operation.outputs[0], ()):
                    if size < self.variables[names[place]].size:
                        found[place] = min(size, found.get(place, size))
            fewest.update(dict.fromkeys(operation.outputs, found))

        def parts(term: str, parent: str) -> int:
            sites = self.model.sites
            return math.prod(
                self._read_by(sites[term], self._shapes[term], sites[parent], False, False).shape[:-1]
            )

        return {
            term
            for term, number in graph.arranged(graph.outputs).items()
            if any(size < parts(term, names[place]) for place, size in fewest.get(number, {}).items())
        }

    def _scopes(self, term: str, entangled: bool) -> np.ndarray:
        """(element, place): the variables on which each element of a term depends."""
        site, shape = self.model.sites[term], self._shapes[term]
        for by_shape in (False, True):
            parts = [
                (parent, self._read_by(site, shape, parent, entangled, by_shape))
                for parent in self._parents[term]
            ]
            bits = sum(part.shape[-1] * math.log2(len(parent.states)) for parent, part in parts)
            if bits <= math.log2(MOST_TABLE_CELLS):
                columns = [np.broadcast_to(part, (*shape, part.shape[-1])) for _, part in parts]
                joined = np.concatenate([np.zeros((*shape, 0), int), *columns], axis=-1)
                return joined.reshape(math.prod(shape), joined.shape[-1])
        raise DecibanError(
            f"{term!r} depends on too many elements of {listing(parent.name for parent, _ in parts)} at "
            f"once to sum them out: over {MOST_TABLE_CELLS:,} combinations. Put it in the same plate or "
            "scan as they are, so that each of its elements reads one of theirs."
        )

    def _read_by(
        self, site: Site, shape: tuple[int, ...], parent: Site, entangled: bool, by_shape: bool
    ) -> Any:
        """The parent's variables, arranged to broadcast against the term, with those read together last."""
        variables = self.variables[parent.name]
        if entangled:
            return variables.reshape(-1)
        paired = {}  # the parent's axis → the term's
        plates = dict(site.plates)
        for plate, axis in parent.plates:
            if plate in plates:
                paired[variables.ndim + axis] = len(shape) + plates[plate]
        if parent is site or (
            by_shape and not paired and shape[len(shape) - variables.ndim :] == parent.shape
        ):
            paired = {axis: len(shape) - variables.ndim + axis for axis in range(variables.ndim)}
        lagged = [variables]
        if site.scan and site.scan == parent.scan:
            paired[0] = 0
            lagged = [_earlier(variables, lag, site.scan.reverse) for lag in range(site.scan.history + 1)]
            order = list(self.model.sites)
            lagged = lagged[order.index(parent.name) > order.index(site.name) :]
        if not lagged:
            return np.zeros(0, int)
        kept = sorted(paired, key=paired.__getitem__)
        arranged = np.moveaxis(np.stack(lagged, axis=-1), kept, range(len(kept)))
        return arranged.reshape(
            *(length if axis in paired.values() else 1 for axis, length in enumerate(shape)), -1
        )

    def _lay_out(self, scopes: Mapping[str, np.ndarray]) -> None:
        colours = _colour(len(self.sizes), scopes)
        runs: dict[tuple[tuple[int, int], ...], int] = {(): 0}  # the colours that are not in state 0

        def run_of(palette: list[int], states: tuple[int, ...]) -> int:
            return runs.setdefault(
                tuple(sorted(pair for pair in zip(palette, states, strict=True) if pair[1])), len(runs)
            )

        self.blocks = []
        for term, scope in scopes.items():
            patterns, pattern_of = unique_rows(scope != _ABSENT)
            for number, present in enumerate(patterns):
                elements = np.flatnonzero(pattern_of == number)
                variables = scope[elements][:, present]
                sizes = self.sizes[variables[0]].tolist()
                palettes, palette_of = unique_rows(colours[variables])
                cells = list(itertools.product(*map(range, sizes)))
                grid = np.array(
                    [[run_of(palette, states) for palette in palettes.tolist()] for states in cells]
                )
                grid = grid if len(palettes) == 1 else grid[:, palette_of]
                self.blocks.append(Block(term, elements, variables, grid.reshape(*sizes, -1)))
        if (needed := len(runs) * sum(map(len, scopes.values()))) > MOST_CELLS:
            raise DecibanError(
                f"Summing out {listing(self.variables)} takes {needed:,} densities, past the limit of "
                f"{MOST_CELLS:,}. Use fewer states, or let fewer discrete variables meet in one distribution."
            )
        by_colour = np.zeros((len(runs), colours.max(initial=0) + 1), int)
        for settings, run in runs.items():
            for colour, state in settings:
                by_colour[run, colour] = state
        self.runs = np.minimum(by_colour[:, colours], self.sizes - 1)

    def evaluate(self, terms_at: TermsAt) -> Terms:
        """Each term in each run, traced."""
        terms: Terms = jax.vmap(terms_at)(self.values(self.runs))
        return terms

    def tables(self, terms: Terms) -> list[Any]:
        """Each block's log densities: (state of each place…, factor)."""
        tables = []
        for block in self.blocks:
            term = terms[block.site].reshape(len(self.runs), -1)
            if block.runs.shape[-1] > 1:
                tables.append(term[block.runs, block.elements])
            else:
                cells = take(take(term, block.runs.ravel(), 0), block.elements, 1)
                tables.append(cells.reshape(*block.runs.shape[:-1], -1))
        return tables


def take(array: Any, places: np.ndarray, axis: int) -> Any:
    """Index one axis, with a slice where the places allow it, since a slice's gradient is much cheaper."""
    stride = int(places[1] - places[0]) if len(places) > 1 else 1
    if stride <= 0 or np.any(np.diff(places) != stride):
        return array[(slice(None),) * axis + (places,)]
    start, stop = int(places[0]), int(places[-1]) + 1
    if isinstance(array, np.ndarray):
        return array[(slice(None),) * axis + (slice(start, stop, stride),)]
    return jax.lax.slice_in_dim(array, start, stop, stride, axis)


def unique_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows, and which of them each row is."""
    if (rows == rows[:1]).all():
        return rows[:1], np.zeros(len(rows), int)
    distinct, which = np.unique(rows, axis=0, return_inverse=True)
    return distinct, which.ravel()


def merged(table: Any, which: np.ndarray) -> Any:
    """Add up the factors, along the last axis, that `which` gives the same number."""
    count = int(which.max()) + 1
    if count == 1:
        return table.sum(axis=-1, keepdims=True)
    if count == len(which):
        return take(table, np.argsort(which), table.ndim - 1)
    if isinstance(table, np.ndarray):
        np.add.at(totals := np.zeros((*table.shape[:-1], count)), (..., which), table)  # type: ignore[arg-type]
        return totals
    return jnp.zeros((*table.shape[:-1], count)).at[..., which].add(table)


def _earlier(variables: np.ndarray, lag: int, reverse: bool) -> np.ndarray:
    steps = variables[::-1] if reverse else variables
    shifted = np.concatenate([np.full_like(steps[:lag], _ABSENT), steps[: max(len(steps) - lag, 0)]])
    return shifted[::-1] if reverse else shifted


def _colour(count: int, scopes: Mapping[str, np.ndarray]) -> np.ndarray:
    """A colour for each variable, such that no scope holds one twice."""
    neighbours: defaultdict[int, set[int]] = defaultdict(set)
    for scope in scopes.values():
        for row in unique_rows(scope)[0].tolist() if scope.shape[1] > 1 else ():
            for variable in row:
                neighbours[variable].update(other for other in row if _ABSENT < other < variable)
    colours = np.zeros(count, int)
    for variable in sorted(neighbours.keys() - {_ABSENT}):
        taken = {colours[other] for other in neighbours[variable]}
        colours[variable] = next(colour for colour in itertools.count() if colour not in taken)
    return colours


def _probes(sizes: np.ndarray) -> np.ndarray:
    """(probe, variable): states at random, and nearly all first or last, where rare counts are met."""
    random = np.random.default_rng(0)
    shares = np.geomspace(1 / len(sizes), 4, _PROBES)[:, None]
    usual = np.arange(_PROBES)[:, None] % 2 * (sizes - 1)
    anything = random.integers(sizes, size=(_PROBES, len(sizes)))
    return np.where(random.random(anything.shape) < shares, anything, usual)


def _agree(block: Block, table: np.ndarray, probes: np.ndarray, direct: np.ndarray) -> bool:
    states = np.moveaxis(probes[:, block.scopes], -1, 0)
    looked_up = table[(*states, np.arange(len(block.elements)))]
    direct = direct.reshape(len(probes), -1)[:, block.elements]
    return bool(np.allclose(looked_up, direct, rtol=1e-10, atol=1e-12, equal_nan=True))
