"""Table 3's trials as rates with intervals, and those as JSON, CSV, Markdown, a plot and terminal text."""

import csv
import io
import json
import logging
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from visemic.data.files.protection import Outputs
from visemic.data.formats.tables import inert
from visemic.data.scoring import RESAMPLES, paired_p_value
from visemic.experiments.table3_samples import PAPER_ROWS, STAND_INS, Item, Sample
from visemic.experiments.table3_systems import LADDER, RECIPES, Trial
from visemic.experiments.tables import Table, render_tables
from visemic.training.lips.hmms import TABLE_2_SECONDS

RATES, COLUMNS = ("mu1", "mu2"), ("single", "boosted")
CELLS = [(column, rate) for column in COLUMNS for rate in RATES]
_HEADINGS = [f"{column} μ{rate[-1]}" for column, rate in CELLS]
_PAPER_MEANS = np.mean(list(PAPER_ROWS.values()), axis=0)

Figures = dict[str, Any]


class Results(NamedTuple):
    """Every trial of one run, and what is needed to describe it."""

    source: str
    synthetic: bool
    names: tuple[str, ...]
    items: list[Item]
    samples: list[Sample]
    apart: list[Sample]
    """Those of the first fold."""
    listed: bool
    """The first fold is the user's list of test clips."""
    trials: dict[str, list[Trial]]
    isolated: dict[str, list[Trial]]
    untrained: list[str]
    paper_durations: bool


FILES = ("table3.json", "table3.md", "table3.csv", "table3.png")


def write_results(results: Results, folder: Path, source: Path | None = None, force: bool = False) -> str:
    """Write the four files in `folder`, and return the tables as text."""
    figures = _figures(results)
    tables = list(_tables(figures))
    outputs = Outputs(force=force)
    as_json, as_markdown, as_csv, as_picture = (folder / name for name in FILES)
    outputs.write(as_json, json.dumps(figures, indent=1) + "\n", source)
    outputs.write(as_markdown, render_tables(results.source, tables, markdown=True), source)
    outputs.write(as_csv, _csv(figures), source)
    _plot(figures, as_picture, outputs, source)
    return render_tables(results.source, tables, markdown=False)


def _among(trials: Sequence[Trial], samples: Collection[Sample]) -> list[Trial]:
    wanted = set(samples)
    return sorted(trial for trial in trials if trial.sample in wanted)


def _mean_rates(trials: Sequence[Trial]) -> Figures:
    """Averaged over the items, with intervals from resampling each item's samples."""
    items, rng, figures = (
        Counter(trial.sample.item for trial in trials),
        np.random.default_rng(0),
        Figures(),
    )
    for rate in RATES:
        shares = [
            sum(getattr(t, rate) for t in trials if t.sample.item == item) / n for item, n in items.items()
        ]
        draws = np.mean(
            [rng.binomial(n, p, RESAMPLES) / n for n, p in zip(items.values(), shares, strict=True)],
            axis=0,
        )
        figures |= {
            rate: float(np.mean(shares)),
            f"{rate}_interval": np.percentile(draws, [2.5, 97.5]).tolist(),
        }
    return figures


def _row_rates(trials: Sequence[Trial]) -> Figures:
    from scipy.stats import binomtest

    figures: Figures = {}
    for rate in RATES:
        test = binomtest(sum(getattr(trial, rate) for trial in trials), len(trials))
        figures |= {rate: test.statistic, f"{rate}_interval": list(test.proportion_ci(method="wilson"))}
    return figures


def _margins(lesser: Sequence[Trial], greater: Sequence[Trial]) -> Figures:
    """The difference of the means over items, and its paired sign-flip test."""
    counts, figures = Counter(trial.sample.item for trial in lesser), Figures()
    for rate in RATES:
        a, b = (
            [getattr(t, rate) / counts[t.sample.item] / len(counts) for t in side]
            for side in (lesser, greater)
        )
        figures |= {rate: sum(b) - sum(a), f"{rate}_p": paired_p_value(a, b)}
    return figures


def _comparison(results: Results, system: str, samples: Sequence[Sample]) -> Figures:
    trials = {column: _among(results.trials[f"{system} {column}"], samples) for column in COLUMNS}
    rows = []
    for item in results.items:
        if mine := [sample for sample in samples if sample.item == item]:
            row = {"item": item.text, "reference": " ".join(results.names[id] for id in item.reference)}
            counts = {"samples": len(mine), "said_otherwise": sum(sample.said_otherwise for sample in mine)}
            rows.append(
                row | counts | {column: _row_rates(_among(trials[column], mine)) for column in COLUMNS}
            )
    means = {column: _mean_rates(trials[column]) for column in COLUMNS}
    return {"rows": rows, "means": means, "margins": _margins(*trials.values())}


def _figures(results: Results) -> Figures:
    recipes = {recipe: _comparison(results, recipe, results.samples) for recipe in RECIPES}
    control, boosted = (
        _among(results.trials[name], results.samples) for name in ("control", "default boosted")
    )
    steps = [name for name in ("paper boosted", *LADDER, "default boosted") if name in results.trials]
    shortest = dict(enumerate(TABLE_2_SECONDS[0].tolist(), start=1))
    least = {item: sum(shortest.get(id, 0) for id in item.reference) for item in results.items}
    return {
        "source": results.source,
        "synthetic": results.synthetic,
        "means": {
            recipe: {column: {rate: entry["means"][column][rate] for rate in RATES} for column in COLUMNS}
            for recipe, entry in recipes.items()
        },
        "recipes": recipes,
        "test_clips": {
            r: _comparison(results, r, results.apart) for r in RECIPES if results.listed and results.apart
        },
        "unseen_words": _comparison(results, "unseen", results.apart)
        if results.trials.get("unseen single")
        else None,
        "control": {"means": _mean_rates(control), "margins": _margins(control, boosted)},
        "ablation": {
            name: _mean_rates(_among(results.trials[name], results.apart)) for name in steps if results.apart
        },
        "ablation_samples": len(results.apart),
        "isolated": {
            recipe: _isolated(results, recipe) for recipe in RECIPES if results.isolated[f"{recipe} single"]
        },
        "not_found": [item.text for item in results.items if all(s.item != item for s in results.samples)],
        "untrained_visemes": results.untrained,
        "paper_durations": results.paper_durations,
        "ruled_out_by_table_2": sum(s.end - s.start < least[s.item] - 0.01 for s in results.samples),
        "samples": len(results.samples),
    }


def _isolated(results: Results, recipe: str) -> Figures:
    trials = [sorted(results.isolated[f"{recipe} {column}"]) for column in COLUMNS]
    means = {column: _mean_rates(own) for column, own in zip(COLUMNS, trials, strict=True)}
    return {"samples": len(trials[0]), "means": means, "margins": _margins(*trials)}


def _cell(rates: Figures, rate: str) -> str:
    return "{:.1f} ({:.0f}–{:.0f})".format(
        *(100 * share for share in (rates[rate], *rates[f"{rate}_interval"]))
    )


def _margin(margins: Figures, rate: str) -> str:
    return f"{100 * margins[rate]:+.1f} (p = {margins[f'{rate}_p']:.2g})"


def _comparison_table(title: str, comparison: Figures) -> Table:
    rows = []
    for row in comparison["rows"]:
        original = STAND_INS.get(row["item"], row["item"])
        paper = "{}: {} {} {} {}".format(original, *PAPER_ROWS[original]) if original in PAPER_ROWS else ""
        counts = [str(row[name]) for name in ("item", "reference", "samples", "said_otherwise")]
        rows.append([*counts, *(_cell(row[column], rate) for column, rate in CELLS), paper])
    means = (_cell(comparison["means"][column], rate) for column, rate in CELLS)
    total = str(sum(row["samples"] for row in comparison["rows"]))
    rows.append(["mean", "", total, "", *means, "{:.1f} {:.1f} {:.1f} {:.1f}".format(*_PAPER_MEANS)])
    margins = (_margin(comparison["margins"], rate) for rate in RATES)
    note = "Boosted less single: μ1 {}, μ2 {}. The paper's margins are +5 and +9.".format(*margins)
    return Table(
        title, ["item", "visemes", "n", "said otherwise", *_HEADINGS, "the paper's four"], rows, note
    )


def _tables(figures: Figures) -> Iterator[Table]:
    for recipe, comparison in figures["recipes"].items():
        yield _comparison_table(f"The {recipe} recipe: percent, with 95% intervals", comparison)
    for recipe, comparison in figures["test_clips"].items():
        yield _comparison_table(f"The {recipe} recipe on the test clips alone", comparison)
    if figures["unseen_words"]:
        yield _comparison_table(
            "The default recipe with these words left out of training (first fold)", figures["unseen_words"]
        )
    rows = [
        [
            recipe,
            str(entry["samples"]),
            *(_cell(entry["means"][c], "mu1") for c in COLUMNS),
            _margin(entry["margins"], "mu1"),
        ]
        for recipe, entry in figures["isolated"].items()
    ]
    note = "Averaged over visemes. The paper claims that boosting is about 20% better."
    yield Table("Isolated visemes", ["recipe", "n", *COLUMNS, "margin"], rows, note)
    control = figures["control"]
    rows = [[name, *(_cell(entry, rate) for rate in RATES)] for name, entry in figures["ablation"].items()]
    notes = [
        "The last step adds context-dependent states.",
        "Control on all folds (the same members and codebooks, no reweighting): μ1 {}, μ2 {}.".format(
            *(_cell(control["means"], rate) for rate in RATES)
        ),
        "Reweighting adds {} and {}.".format(*(_margin(control["margins"], rate) for rate in RATES)),
        f"Table 2's durations {'are' if figures['paper_durations'] else 'are not'} used in the paper recipe:"
        f" they rule out {figures['ruled_out_by_table_2']} of the {figures['samples']} samples.",
        *(f"{what}: {', '.join(figures[key])}." for key, what in _WANTING.items() if figures[key]),
    ]
    title = f"What each departure from the paper buys (first fold, {figures['ablation_samples']} samples)"
    yield Table(title, ["system", "μ1", "μ2"], rows, "\n".join(notes))


_WANTING = {"not_found": "No sample was found of", "untrained_visemes": "Visemes with no training data"}


def _csv(figures: Figures) -> str:
    table = csv.writer(text := io.StringIO(), lineterminator="\n")
    table.writerow(["recipe", "item", "samples", "system", "rate", "value", "low", "high", "synthetic"])
    for recipe, comparison in figures["recipes"].items():
        for row in [
            *comparison["rows"],
            {"item": "(mean)", "samples": figures["samples"], **comparison["means"]},
        ]:
            for column, rate in CELLS:
                values = (f"{share:.4f}" for share in (row[column][rate], *row[column][f"{rate}_interval"]))
                table.writerow(
                    [recipe, inert(row["item"]), row["samples"], column, rate, *values, figures["synthetic"]]
                )
    return text.getvalue()


def _plot(figures: Figures, path: Path, outputs: Outputs, source: Path | None) -> None:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        logging.getLogger("visemic").warning('%s needs matplotlib; run: pip install ".[plot]"', path)
        return

    figure = Figure((9, 4), layout="constrained")
    figure.suptitle(figures["source"], fontsize=9, parse_math=False)
    for place, (axes, rate) in enumerate(zip(figure.subplots(1, 2, sharey=True), RATES, strict=True)):
        for side, column in enumerate(COLUMNS):
            means = [entry["means"][column] for entry in figures["recipes"].values()]
            paper = _PAPER_MEANS[2 * side + place]
            heights = np.array([*(100 * entry[rate] for entry in means), paper])
            ends = np.array([*(100 * np.array(entry[f"{rate}_interval"]) for entry in means), (paper, paper)])
            axes.bar(
                np.arange(len(heights)) + 0.4 * side - 0.2,
                heights,
                0.38,
                yerr=abs(ends.T - heights),
                label=column,
            )
        axes.set_xticks(
            range(len(heights)), [*(f"{name} recipe" for name in figures["recipes"]), "as published"]
        )
        axes.set(title=f"μ{rate[-1]}: mean of the items, %", ylim=(0, 100))
    axes.legend()
    with outputs.draft(path, source) as draft:
        figure.savefig(draft, format="png", dpi=120)
