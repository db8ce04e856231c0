"""Whether one fit is a special case of another, so that a likelihood-ratio test holds."""

import numpy as np

from irtjax.analysis.nesting import relation
from irtjax.families.multidimensional import base_of
from irtjax.workflow.banks.record import Record
from irtjax.workflow.calibration.result import Fit, Origin


def place_of(smaller: Fit, larger: Fit, cells: tuple[np.ndarray, np.ndarray]) -> str:
    """`inside`, `boundary` or `apart`. `cells` indexes the first's table by the second's cells."""
    record, origin = smaller.record, larger.origin
    if origin is None or not _populations_nest(record, larger.record):
        return "apart"
    own = np.arange(len(cells[0]))[None]
    items, ours = record.items, own
    if record.variants is not None:
        if smaller.origin is None:
            return "apart"
        items, ours = smaller.origin.items, smaller.origin.columns
    # Each of the larger fit's items must stand for just one of the smaller's.
    theirs, wanted = np.broadcast_arrays(origin.columns, ours[:, cells[0][:, 0]])
    target, source = np.empty((2, origin.items.n_items), int)
    target[theirs], source[theirs] = wanted, own
    if (target[theirs] != wanted).any() or (
        items.mask()[target].sum(axis=1) != origin.items.mask().sum(axis=1)
    ).any():
        return "apart"
    if record.dimensions is not None or larger.record.dimensions is not None:
        return _by_dimensions(record, larger.record, origin, cells[0][:, 0])
    problem, vector = origin.with_one_population(larger.record)
    return relation(items, record.population, (target[:, None], cells[1][source]), problem, vector)


def _populations_nest(smaller: Record, larger: Record) -> bool:
    """A prior holds a smooth shape, so its coefficients do not count as free."""
    ours, theirs = smaller.groups, larger.groups
    if any(groups and groups.latent.smooth for groups in (ours, theirs)):
        return False
    if ours is None:
        return True
    columns = [set(x.predictors.names if x and x.predictors else ()) for x in (ours, theirs)]
    same = theirs is not None and set(ours.names) == set(theirs.names)
    return (len(ours.names) == 1 or same) and columns[0] <= columns[1]


def _by_dimensions(smaller: Record, larger: Record, origin: Origin, order: np.ndarray) -> str:
    """With a dimension fewer, a variance is 0 or a correlation 1."""
    ours, theirs = smaller.dimensions, larger.dimensions
    families = [base_of(smaller.families[at]) for at in order]
    if theirs is None or families != list(map(base_of, larger.families)):
        return "apart"
    if ours is None or len(ours.names) < len(theirs.names):
        return "boundary"
    if theirs.exploratory:
        return "inside" if len(ours.names) == len(theirs.names) else "apart"
    posed = origin.posed
    tied = sum(
        p.size(b.constants) for b in posed.items.blocks for p in b.family.parameters if p.shared
    )
    centred = posed.items.by_slot(lambda _, p: p.centred)
    constrained = (
        posed.map.n_ties > tied or (posed.items.active & ~centred & ~posed.map.moving()).any()
    )
    if constrained or set(ours.names) != set(theirs.names):
        return "apart"
    at = [ours.names.index(name) for name in theirs.names]
    pairs = zip(
        (ours.pattern[order][:, at], ours.correlated[at], ~ours.testlet[at]),
        (theirs.pattern, theirs.correlated, ~theirs.testlet),
        strict=True,
    )
    return "apart" if any((some & ~more).any() for some, more in pairs) else "inside"
