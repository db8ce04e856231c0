"""`python -m benchmarks.functions`: the public functions on untidy data, beside PyPI's mirt.

Ability is skewed, a tenth of the responses are missing at random, and the sizes are odd. Each
program runs its calls in order in one process, so a first call shares what earlier ones compiled.
"""

import argparse
import io
import json
import subprocess
import sys
import tempfile
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.exact import probabilities


def simulated(n_persons, n_items, gaps, seed):
    """Right/wrong responses and ratings in four categories, with -1 where missing."""
    random = np.random.default_rng(seed)
    theta = (random.gamma(4, size=n_persons) - 4) / 2
    for model, steps in (("2pl", 1), ("grm", 3)):
        a = random.lognormal(0.2, 0.3, n_items)
        b = np.sort(random.normal(size=(n_items, steps))) + 0.2 * np.arange(steps)
        ladder = probabilities(model, {"a": a, "d": -a[:, None] * b}, theta).cumsum(axis=1)[:, :-1]
        codes = (random.random((n_items, 1, n_persons)) > ladder).sum(axis=1).T
        yield np.where(random.random(codes.shape) < gaps, -1, codes).astype(np.int8, order="C")


def from_file(path, first, last):
    """The columns from `first` to `last` of a CSV of scores, cut in the middle and as they are."""
    import pandas as pd

    scores = pd.read_csv(path).loc[:, first:last].to_numpy(float)
    scores = scores - np.nanmin(scores)
    cut = scores > np.nanmax(scores) // 2
    return [np.where(np.isnan(scores), -1, x).astype(np.int8, order="C") for x in (cut, scores)]


def operations(names, n_options):
    """A made-up structure for items whose last option is the key."""
    import pandas as pd

    index = pd.MultiIndex.from_product([names, range(n_options)], names=["item", "option"])
    counts = np.random.default_rng(0).multinomial(1, [1 / 4] * 4, len(index))
    counts[n_options - 1 :: n_options] = 0
    return pd.DataFrame(counts, index, list("wxyz")).reset_index()


def option_models(rated):
    """The ratings stand for options."""
    import irtjax

    data = irtjax.read(rated, missing=-1, key=[rated.max()] * rated.shape[1])
    structure, theta = operations(data.items, rated.max() + 1), np.linspace(-3, 3, 61)
    content = structure.groupby("item", as_index=False)[["w", "x"]].sum()
    new = structure.assign(item="new " + structure["item"])
    families = {name: name for name in ("nominal", "distractor", "distractor-1")}
    families["componential"] = irtjax.Distractor(structure=structure)
    fitted = cache(lambda name="distractor": irtjax.fit(data, families[name]))
    return {
        **{f"fit, {name}": lambda f=f: irtjax.fit(data, f).options for name, f in families.items()},
        "closest_3pl": lambda: irtjax.closest_3pl(fitted()),
        "inverse_probability": lambda: irtjax.inverse_probability(fitted(), [0.5, 0.8]),
        "inverse_odds": lambda: irtjax.inverse_odds(fitted(), 0.25),
        "option_curves": lambda: irtjax.option_curves(fitted(), theta),
        "operation_curves": lambda: irtjax.operation_curves(fitted("componential"), theta),
        "predict": lambda: irtjax.predict(fitted("componential"), new).items,
        "explain": lambda: irtjax.explain(fitted("distractor-1"), content),
        "plot.option_curves": lambda: drawn("option_curves", fitted(), data.items[0]),
        "plot.operation_curves": lambda: drawn("operation_curves", fitted("componential")),
        "plot.structure": lambda: drawn("structure", fitted("componential")),
    }


def drawn(name, *arguments):
    from matplotlib.figure import Figure

    import irtjax

    getattr(irtjax.plot, name)(*arguments, ax=(figure := Figure()).subplots())
    figure.savefig(io.BytesIO(), format="png")


def ours(binary, rated, folder):
    import irtjax

    half, theta = np.arange(len(binary)) % 2, np.linspace(-4, 4, 201)
    mixed = np.where(np.arange(binary.shape[1]) % 3, binary, rated)

    def fit(responses, model, **options):
        return irtjax.fit(responses, model, missing=-1, **options)

    fitted = cache(lambda model: fit(binary, model))
    later = cache(lambda: fit(binary[::2], "2pl"))
    posterior = cache(lambda: irtjax.sample(fitted("2pl"), seed=0))
    saved, estimates = Path(folder, "bank.json"), np.random.default_rng(0).random((10, 20))
    plots = "item_curves expected_scores information item_fit residual_correlations wright_map"
    return {
        "read": lambda: irtjax.read(binary, missing=-1),
        "fit, Rasch": lambda: fit(binary, "rasch", se=False).items,
        "fit, 2PL": lambda: fit(binary, "2pl", se=False).items,
        "fit, 2PL with errors": lambda: fit(binary, "2pl").items,
        "fit, 3PL": lambda: fit(binary, "3pl", se=False).items,
        "fit, GRM": lambda: fit(rated, "grm", se=False).items,
        "fit, GPCM": lambda: fit(rated, "gpcm", se=False).items,
        "fit, mixed formats": lambda: fit(mixed, "gpcm").items,
        "fit, two groups": lambda: fit(binary, "2pl", group=half, se=False).items,
        "fit, CML": lambda: fit(binary, "rasch", method="cml").items,
        "fit, JML": lambda: fit(binary, "rasch", method="jml").items,
        **{
            f"score, {method.upper()}": lambda m=method: fitted("2pl").score(binary, m, missing=-1)
            for method in ("eap", "map", "ml", "wle")
        },
        "plausible_values": lambda: fitted("2pl").plausible_values(n=5, seed=0),
        "rank": lambda: irtjax.rank(fitted("2pl")),
        "simulate": lambda: irtjax.simulate(fitted("2pl"), len(binary), seed=0),
        "test_information": lambda: fitted("2pl").test_information(theta),
        "item_analysis": lambda: irtjax.item_analysis(binary, missing=-1),
        "item_fit": lambda: irtjax.item_fit(fitted("2pl")),
        "person_fit": lambda: irtjax.person_fit(fitted("2pl")),
        "model_fit": lambda: irtjax.model_fit(fitted("2pl")),
        "reliability": lambda: irtjax.reliability(fitted("2pl")),
        "dif": lambda: irtjax.dif(binary, half, missing=-1),
        "dif, likelihood ratio": lambda: irtjax.dif(binary, half, method="lr", missing=-1),
        "link": lambda: irtjax.link(fitted("2pl"), later()),
        "rescale": lambda: irtjax.rescale(fitted("2pl"), A=100, B=500).items,
        "thresholds": lambda: irtjax.thresholds(fitted("rasch")),
        "score_table": lambda: irtjax.score_table(fitted("rasch")),
        "connectedness": lambda: irtjax.connectedness(binary, missing=-1),
        "compare": lambda: irtjax.compare([fitted("rasch"), fitted("2pl")]),
        "profile": lambda: irtjax.profile(fitted("2pl"), "a", fitted("2pl").items.index[0]),
        "export": lambda: fitted("2pl").export(),
        "report": lambda: irtjax.report(fitted("2pl")),
        "save and load": lambda: fitted("2pl").save(saved) or irtjax.load(saved),
        "bank": lambda: irtjax.bank(fitted("2pl").items[["a", "b"]], "2pl"),
        "sum_as_pcm": lambda: irtjax.sum_as_pcm(fitted("rasch")),
        "combine": lambda: irtjax.combine(estimates, estimates),
        "recovery": lambda: irtjax.recovery(fitted("2pl"), len(binary), 10, seed=0).summary,
        "sample": lambda: irtjax.sample(fitted("2pl"), seed=0).summary(),
        "sample's check": lambda: posterior().check(),
        "plot.trace of a sample": lambda: drawn("trace", posterior()),
        **{f"plot.{name}": lambda n=name: drawn(n, fitted("2pl")) for name in plots.split()},
        **(option_models(rated) if rated.max() > 1 else {}),
    }


def theirs(binary, rated, _):
    import mirt

    half, theta = np.arange(len(binary)) % 2, np.linspace(-4, 4, 201)
    items = list(range(binary.shape[1]))

    def fit(responses, model, se=False):
        return mirt.fit_mirt(responses, model, compute_standard_errors=se)

    fitted, later = fit(binary, "2PL"), fit(binary[::2], "2PL")
    model = fitted.model
    return {
        "fit, Rasch": lambda: fit(binary, "1PL"),
        "fit, 2PL": lambda: fit(binary, "2PL"),
        "fit, 2PL with errors": lambda: fit(binary, "2PL", se=True),
        "fit, 3PL": lambda: fit(binary, "3PL"),
        "fit, GRM": lambda: fit(rated, "GRM"),
        "fit, GPCM": lambda: fit(rated, "GPCM"),
        "fit, two groups": lambda: mirt.fit_multigroup(binary, half, "2PL", invariance="scalar"),
        **{
            f"score, {method}": lambda m=method: mirt.fscores(fitted, binary, method=m)
            for method in ("EAP", "MAP", "ML", "WLE")
        },
        "plausible_values": lambda: mirt.generate_plausible_values(model, binary, 5, seed=0),
        "simulate": lambda: mirt.simdata("2PL", *binary.shape, seed=0),
        "test_information": lambda: mirt.testinfo(model, theta),
        "item_analysis": lambda: mirt.traditional(binary),
        "item_fit": lambda: mirt.itemfit(fitted, binary, ["infit", "outfit", "S_X2"], na_rm=True),
        "person_fit": lambda: mirt.personfit(fitted, binary),
        "model_fit": lambda: mirt.compute_fit_indices(model, binary),
        "dif": lambda: mirt.sibtest_items(binary, half),
        "link": lambda: mirt.link(model, later.model, items, items),
    }


def time_calls(program, only, folder):
    warnings.simplefilter("ignore")
    times = {}
    for name, call in {"ours": ours, "theirs": theirs}[program](
        *np.load(Path(folder, "responses.npy")), folder
    ).items():
        for _ in range(2 * (not only or any(word in name for word in only))):
            started = time.perf_counter()
            try:
                call()
            except Exception as error:
                print(f"  {name} failed in {program}: {error!r}", file=sys.stderr)
                times.pop(name, None)
                break
            times.setdefault(name, []).append(time.perf_counter() - started)
    Path(folder, "times.json").write_text(json.dumps(times))


def measure(python, responses, *arguments):
    code = "import json, sys, benchmarks.functions as f; f.time_calls(*json.loads(sys.argv[1]))"
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "responses.npy"), responses)
        line = [python, "-c", code, json.dumps([*arguments, folder])]
        subprocess.run(line, cwd=Path(__file__).parents[1], check=True)
        return json.loads(Path(folder, "times.json").read_text())


def main():
    from benchmarks.entrants import peer_python

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="Words in the names of the calls to time.")
    parser.add_argument("--persons", type=int, nargs="+", default=[3_137, 31_370])
    parser.add_argument("--items", type=int, default=43)
    parser.add_argument("--gaps", type=float, default=0.1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--file",
        nargs=3,
        metavar=("CSV", "FIRST", "LAST"),
        help="Real data, and their run of items.",
    )
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    peer = not options.no_peer and peer_python(False)
    sizes = [] if options.file else options.persons
    sources = [[*simulated(n, options.items, options.gaps, options.seed)] for n in sizes]
    for responses in sources or [from_file(*options.file)]:
        own = measure(sys.executable, responses, "ours", options.only)
        other = measure(str(peer), responses, "theirs", options.only) if peer else {}
        print(
            "\n{:,} x {},".format(*responses[0].shape),
            options.file[0] if options.file else "simulated",
        )
        print(f"  {'':24}{'first s':>9}{'second s':>10}{'mirt s':>10}{'ratio':>8}")
        for name, (first, second) in own.items():
            beside = "".join(f"{x:10.4f}{x / second:8.1f}" for x in other.get(name, [])[1:])
            print(f"  {name:24}{first:9.3f}{second:10.4f}{beside}", flush=True)


if __name__ == "__main__":
    main()
