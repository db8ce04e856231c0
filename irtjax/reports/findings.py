"""What needs attention, in plain words, from the most serious down."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtjax.numerics.significance import normal_p, ratio, significant
from irtjax.reports.review import Review
from irtjax.workflow.specification.categories import FIRST_CODE

Found = Iterator[tuple[Any, str]]  # an item, or None for the whole test, and the evidence
_LOW_RELIABILITY, _POOR_RMSEA, _VISIBLE_RMSD, _INFIT_GAP = 0.7, 0.05, 0.03, 0.1
_WEAK, _RISING = 0.2, 0.05  # correlations of an item, and of a distractor
_COMMON = 0.05  # a distractor's share
_BACKWARDS = "negative slope|falls as"
_STATUSES = {
    "all right": "Everyone got it right.",
    "all wrong": "Nobody got it right. Check its key.",
    "all in one category": "Everyone gave the same answer.",
    "no responses": "Nobody answered it.",
}


class Kind(NamedTuple):
    """A `root` cause explains an item's other findings, which are then not listed."""

    name: str
    title: str
    advice: str
    find: Callable[[Review], Found]
    root: bool = False


def findings(review: Review) -> pd.DataFrame:
    rows, explained = [], set[Any]()
    for kind in KINDS:
        found = [(item, text) for item, text in kind.find(review) if item not in explained]
        rows += [(kind.name, item, text) for item, text in found]
        explained |= {item for item, _ in found if kind.root and item is not None}
    return pd.DataFrame(rows, columns=["kind", "item", "finding"], dtype=object)


def _not_converged(review: Review) -> Found:
    statistics = review.bank.record.statistics
    if statistics is not None and not statistics.converged:
        yield None, "The estimates had not settled when the fit stopped."


def _miskeys(review: Review) -> Found:
    if review.classical is None:
        return
    items = review.classical.items
    likelier = review.items["status"].str.extract("the key may be ([^;]+)")[0]
    likelier = items["suggested_key"].where(items["suggested_key"].notna(), likelier).dropna()
    for item in items["item_rest"][likelier.index].sort_values(kind="stable").index:
        options = review.classical.options.loc[item].rename(index=str)
        (key, right), other = items.loc[item, ["key", "facility"]], str(likelier[item])
        if not (share := options["percent"].get(other, 0) / 100):
            continue
        text = (
            f"The key is {key}, but it may be {other}. The {share:.0%} who chose {other} did "
            f"better on the rest of the test than the {right:.0%} who chose {key}."
        )
        yield item, text


def _backwards(review: Review) -> Found:
    for item in review.names[review.items["status"].str.contains(_BACKWARDS)]:
        yield item, f"The {review.who} who score high on it tend to score low on the other items."


def _statuses(review: Review) -> Found:
    for item, status in review.items["status"].items():
        if status in _STATUSES:
            yield item, f"{_STATUSES[status]} It plays no part in the abilities."
        elif parts := [x for x in status.split("; ") if x != "ok" and not x.endswith(" unused")]:
            text = "; ".join(parts)
            yield item, f"{text[0].upper()}{text[1:]}."


def _strong_distractors(review: Review) -> Found:
    """Those whose share rises with ability, by the test for a trend in proportions."""
    seen, record = review.curves.observed, review.plain.record
    assert seen is not None
    counts, n = seen.counts[:, FIRST_CODE:], seen.sizes.sum(axis=1, keepdims=True)
    theta = np.nan_to_num(seen.theta)
    theta -= ratio((theta * seen.sizes).sum(axis=1, keepdims=True), n, 0)
    share, spread = ratio(counts.sum(axis=2), n), (seen.sizes * theta**2).sum(axis=1, keepdims=True)
    r = ratio((counts * theta[:, None]).sum(axis=2), np.sqrt(n * share * (1 - share) * spread))
    for row, item in zip(r, record.codebook.items, strict=True):
        row[list(item.key) or slice(None)] = np.nan
    rising = significant(normal_p(r * np.sqrt(n)) / 2) & (r > _RISING) & (share > _COMMON)
    for at, code in sorted(np.argwhere(rising).tolist(), key=lambda cell: -r[*cell]):
        halves = np.stack([theta[at] < 0, theta[at] >= 0])
        weak, strong = halves @ counts[at, code] / (halves @ seen.sizes[at])
        text = (
            f"Option {record.codebook.items[at].labels[code]} is not the key, yet {strong:.0%} of "
            f"the stronger {review.who} chose it, against {weak:.0%} of the weaker ones."
        )
        yield review.names[at], text


def _weak(review: Review) -> Found:
    """Very easy and very hard items correlate little with anything, so they are passed over."""
    if review.classical is None or not review.is_single:
        return
    items = review.classical.items.sort_values("item_rest", kind="stable")
    r, usual = items["item_rest"], items["item_rest"].dropna().median()
    weak = (r < min(_WEAK, usual / 2)) & significant(
        normal_p((usual - r) * np.sqrt(items["n"])) / 2
    )
    for item in items.index[weak & items["facility"].between(0.1, 0.9)]:
        yield (
            item,
            f"Its correlation with the rest is {r[item]:.2f}; the usual item's is {usual:.2f}.",
        )


def _misfit(review: Review) -> Found:
    if review.item_fit is None:
        return
    for item, row in review.item_fit.query("flag").sort_values("infit", ascending=False).iterrows():
        if abs(row["infit"] - 1) > _INFIT_GAP:
            how = f"are {'less' if row['infit'] > 1 else 'more'} predictable than the model expects"
        elif row["rmsd"] > _VISIBLE_RMSD:
            how = "do not follow the model's curve"
        else:
            continue
        yield item, f"Its responses {how} (infit {row['infit']:.2f}, RMSD {row['rmsd']:.2f})."


def _dif(review: Review) -> Found:
    if (table := review.dif) is None:
        return
    for label, row in table.query("flag").sort_values("mh_p").iterrows():
        item, focal = label if table.index.nlevels > 1 else (label, table.attrs["focal"][0])
        higher, lower = (focal, table.attrs["reference"])[:: 1 if row["smd"] > 0 else -1]
        size = "large" if row["ets_class"] == "C" else "moderate"
        text = (
            f"Among {review.who} with the same total, group {higher} scores {abs(row['smd']):.2f} "
            f"points higher on it than group {lower}. That is a {size} difference."
        )
        yield item, text


def _low_reliability(review: Review) -> Found:
    for name, value in review.reliability[review.reliability < _LOW_RELIABILITY].items():
        of = f" of {name.removeprefix('eap_')}" * (name != "eap")
        yield (
            None,
            f"The reliability{of} is {value:.2f}, under the usual minimum of {_LOW_RELIABILITY}.",
        )


def _whole_model(review: Review) -> Found:
    if review.model_fit is not None and review.model_fit.tests["flag"].iloc[0]:
        rmsea = review.model_fit.rmsea
        if rmsea > _POOR_RMSEA:
            yield None, f"The RMSEA is {rmsea:.3f}. A close fit has under {_POOR_RMSEA}."


def _dependent_pairs(review: Review) -> Found:
    if review.model_fit is not None:
        for (item, other), q3 in review.model_fit.pairs.query("flag")["q3"].items():
            yield None, f"{item} and {other} agree more than ability explains (Q3 {q3:.2f})."


def _disordered(review: Review) -> Found:
    if review.thresholds is not None:
        for item, rows in review.thresholds.query("disordered").groupby(
            "item", sort=False, observed=True
        ):
            scores = " or ".join(str(k - 1) for _, k in rows.index)
            yield item, f"At no ability is a score of {scores} likelier than both its neighbours."


def _persons(review: Review) -> Found:
    silent, verbs = int((review.scores["n"] == 0).sum()), ("has", "have")
    if silent:
        yield (
            None,
            f"{silent:,} of the {review.who} {verbs[silent > 1]} no responses, and so no score.",
        )
    if review.person_fit is not None and (odd := int(review.person_fit["flag"].sum())):
        yield (
            None,
            f"{odd:,} of the {review.who} {verbs[odd > 1]} a very unlikely pattern of responses.",
        )


KINDS = (
    Kind(
        "convergence",
        "The fit has not converged",
        "Do not rely on the figures below. The notes under Method give the remedy.",
        _not_converged,
    ),
    Kind(
        "key",
        "A key may be wrong",
        "Read the item against its key. If the key is wrong, correct it and run the report again, "
        "since the scores depend on it.",
        _miskeys,
        root=True,
    ),
    Kind(
        "reversed",
        "An item runs backwards",
        "It may be worded in reverse, or scored the wrong way round. Reverse it, or leave it out.",
        _backwards,
        root=True,
    ),
    Kind(
        "estimate",
        "An item could not be estimated well",
        "Its figures are missing or uncertain. Check its column in the file.",
        _statuses,
    ),
    Kind(
        "distractor",
        "A wrong option draws strong candidates",
        "Check whether the option is also right, or whether the wording misleads.",
        _strong_distractors,
    ),
    Kind(
        "weak",
        "An item tells little about ability",
        "It may be unclear, or test something else. Consider rewriting it.",
        _weak,
    ),
    Kind(
        "misfit",
        "An item does not fit the model",
        "Compare the points with the curve in its panel. Less predictable responses weaken the "
        "scores; more predictable ones seldom do harm.",
        _misfit,
    ),
    Kind(
        "dif",
        "An item works differently between groups (DIF)",
        "This is not proof of bias. Ask whether its content favours a group for a reason that the "
        "test is not meant to measure.",
        _dif,
    ),
    Kind(
        "reliability",
        "Reliability is low",
        "Scores are too uncertain for decisions about one person. More items would help.",
        _low_reliability,
    ),
    Kind(
        "model",
        "The model as a whole fits poorly",
        "The test may measure more than one thing, or need a model with more parameters.",
        _whole_model,
    ),
    Kind(
        "dependence",
        "Items depend on each other",
        "They may share a passage or wording, or one may give the other away. Reliability is then "
        "somewhat overstated.",
        _dependent_pairs,
    ),
    Kind(
        "category",
        "A middle category is seldom used",
        "That need not be a fault. Check whether the category is clearly distinct.",
        _disordered,
    ),
    Kind(
        "persons",
        "Some records need a check",
        "They are marked in the scores. Look for an absence, or an answer sheet that was misread.",
        _persons,
    ),
)
