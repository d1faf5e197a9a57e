"""How each command's answer reads in a terminal."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bench.cli.output import print_table
from bench.report.phrases import budget_text, changes_text, cost, second_metric, seed_range, why_this_metric
from bench.results.data_phrases import data_sentences
from bench.results.intervals import Interval
from bench.results.metrics import METRICS, Metric
from bench.results.number_phrases import NOTHING, p_text, percent, score_text, span
from bench.results.performance import Performance, performance_of, positive_of
from bench.results.rows import Row, dataset_names, groups_by_grouping, ranking_metric, rows_of
from bench.results.schema import Result

if TYPE_CHECKING:
    from bench.api.checks import CheckReport
    from bench.api.leaderboards import Leaderboard
    from bench.api.models import Saved
    from bench.api.predictions import PredictionReport
    from bench.results.comparison import Comparison

_SIZES_SHOWN = 5
_CLASSES_SHOWN = 4


def show_runs(results: Sequence[Result]) -> None:
    """Prints the scores and cost of one row's seeds, or the folds that they still lack."""
    for result in results:
        if result.missing:
            print(f"{result.spec.name}: {len(result.folds)} fold(s) finished; missing {_listed(result.missing)}.")
    for row in rows_of(results):
        metric = ranking_metric([row])
        figure = f"{metric.title} {_score(row, metric)} (95% interval {span(row.sample.interval(metric), metric)})"
        second = second_metric(metric)
        print(f"{row.name}: {figure}, {second.title} {_score(row, second)}, {cost(row)}.")
        if len(row.runs) > 1:
            scores = ", ".join(score_text(run.metrics[metric.name], metric) for run in row.runs)
            print(f"That is the mean of {len(row.runs)} seeds, which scored {scores}.")
        print(*filter(None, [why_this_metric([row], metric), *data_sentences(row.spec.data)]), sep="\n")
        if (positive := positive_of([row])) is not None:
            show_performance(performance_of(row, positive))


def show_performance(performance: Performance) -> None:
    """Prints the tables of a row's or a model's figures."""
    for header, lines in performance.tables():
        print()
        if len(lines) == 1 and header[0] == "images":  # one long line reads better as a column
            print_table([header[0], lines[0][0]], zip(header[1:], lines[0][1:], strict=True))
        else:
            print_table(header, lines)
    print("\nFigures have 95% intervals, and shares are in percent.", *performance.notes)


def show_status(results: Sequence[Result]) -> None:
    """Prints a table of runs, each with its score or its missing folds."""
    if not results:
        print("The workspace has no finished fold. Start with `bench run` or `bench demo`.")
        return
    lines, datasets, groups = [], dataset_names(results), groups_by_grouping(results)
    readings = {(result.spec.data.digest, result.spec.data.grouping) for result in results}
    groupings = Counter(images for images, _ in readings)
    for result in results:
        spec = result.spec
        name = f"{spec.name}@untuned" if spec.untuned else spec.name
        if spec.train_share < 1:
            name += f" on {spec.train_share:.0%}"
        if spec.attempt:
            name += f", attempt {spec.attempt + 1}"
        done = f"{len(result.folds)}/{len(spec.data.folds)}"
        metric = METRICS[spec.metric]
        outcome = f"{metric.title} {score_text(result.metrics[metric.name], metric, '%')}"
        if result.missing:
            outcome = f"missing {_listed(result.missing)}"
        protocol = f"{spec.protocol}, split {spec.split_seed}" if spec.split_seed else spec.protocol
        dataset = datasets[spec.data.key]
        if groupings[spec.data.digest] > 1:
            dataset += ", ungrouped" if spec.data.is_ungrouped else f", {groups[spec.data.grouping]:,} groups"
        lines.append([name, dataset, protocol, spec.budget, spec.seed, result.id, done, outcome])
    print_table(["row", "dataset", "protocol", "budget", "seed", "run", "folds", "score"], lines)


def show_curve(results: Sequence[Result]) -> None:
    """Prints a learning curve, as a table of the score by number of training images."""
    rows = sorted(rows_of(results), key=lambda row: row.spec.train_share)
    lines, metric = [], ranking_metric(rows) if rows else METRICS["accuracy"]
    for row in rows:
        score, interval = score_text(row.metric(metric.name), metric), span(row.sample.interval(metric), metric)
        lines.append([f"{row.train_images:.0f}", score, interval])
    print_table(["training images", metric.title, "95% interval"], lines)
    print("`bench leaderboard` draws the curve.")


def show_leaderboard(board: "Leaderboard") -> None:
    """Prints each ranking of a leaderboard, and the path of its page."""
    boards = [board, *board.others]
    for dataset, table in ((one.dataset, table) for one in boards for table in one.tables):
        metric, second = table.metric, second_metric(table.metric)
        sentences = [*data_sentences(table.data), why_this_metric(table.rows, metric)]
        print(f"\n{dataset}, {table.title}", *filter(None, sentences), sep="\n")
        lines, places = [], [entry.place for entry in table.ranking] + [NOTHING] * len(table.unranked)
        for place, row in zip(places, table.rows, strict=True):
            interval = span(row.sample.interval(metric), metric)
            seeds = f", {seed_range(row, metric)} over seeds" if len(row.runs) > 1 else ""
            scores = score_text(row.metric(metric.name), metric), interval + seeds, percent(row.metric(second.name))
            recipe = ", ".join(filter(None, (budget_text(row), changes_text(row.spec))))
            lines.append([place, row.name, *scores, recipe, cost(row)])
        print_table(["rank", "row", metric.title, "95% interval", second.title, "budget", "cost"], lines)
    tied = any(entry.tied for one in boards for table in one.tables for entry in table.ranking)
    legend = "≈ marks a row not distinguished from the best. " if tied else ""
    print(f"\n{legend}The full leaderboard is {board.page}, with table.tex and methods.md beside it.")
    if board.overview:
        print(f"The overview of all {len(boards)} datasets is {board.overview}")


def show_comparison(comparison: "Comparison") -> None:
    """Prints two rows' scores, their difference, the significance tests and the verdict."""
    (one, other), metric = comparison.names, METRICS[comparison.metric]
    scores = zip(comparison.names, comparison.scores, strict=True)
    lines = [["metric", metric.title], *([name, score_text(value, metric, "%")] for name, value in scores)]
    interval = f"95% interval {span(comparison.interval, metric, ' to ')}"
    lines.append(["difference", f"{score_text(comparison.difference, metric, ' points')} ({interval})"])
    for number, (name, test) in enumerate(comparison.tests.items()):
        lines.append([name, f"p {p_text(test.p)}{'' if number else ', which decides'}"])
    if posterior := comparison.posterior:
        odds = f"{one} better {posterior.better:.1%}, within one point {posterior.within:.1%}, "
        odds += f"{other} better {posterior.worse:.1%}"
        lines.append(["Bayesian correlated t-test", odds])
    print_table(["protocol", comparison.protocol], lines)
    print(f"\n{comparison.verdict}")


def show_check(report: "CheckReport") -> None:
    """Prints what `bench check` found in a dataset."""
    print_table(["class", "images"], report.classes.items())
    sizes = [f"{size} ({count})" for size, count in report.sizes.items()]
    more = f", and {len(sizes) - _SIZES_SHOWN} more" if len(sizes) > _SIZES_SHOWN else ""
    print(f"\nSizes: {', '.join(sizes[:_SIZES_SHOWN]) or 'none'}{more}")
    if report.grouping:
        print(f"Groups: {report.grouping}")
    duplicates = [" = ".join(paths) for paths in report.duplicates]
    near_copies = [" ~ ".join(paths) for paths in report.near_copies]
    for title, lines in {"Problems": report.problems, "Duplicates": duplicates, "Near-copies": near_copies}.items():
        print(f"{title}: {len(lines) or 'none'}", *lines, sep="\n  ")
    for shortcut in report.shortcuts:
        finding = "PREDICTS the label, so a model may learn it" if shortcut.predicts else "no sign of a shortcut"
        scores = f"balanced accuracy {shortcut.balanced_accuracy:.0%}, chance {shortcut.chance:.0%}, p {shortcut.p:.3f}"
        print(f"{shortcut.clue.capitalize()} alone: {finding} ({scores})")
    for note in report.notes:
        print(note)
    if report.contact_sheet:
        print(f"Contact sheet: {report.contact_sheet}")


def show_saved(saved: "Saved") -> None:
    """Prints where a model was saved, its classes, and what is known of its accuracy."""
    from bench.models.card import decision_note

    model = saved.description
    figure = f"{percent(model.metrics['accuracy'])}% (95% interval {span(Interval(*model.interval))})"
    if (metric := METRICS[model.spec.metric]).name != "accuracy":
        figure += f", and its {metric.title} {score_text(model.metrics[metric.name], metric, '%')}"
    print(f"Wrote {saved.folder}: {model.spec.name}, for {', '.join(model.all_classes)}.")
    print(decision_note(model) or f"Under {model.spec.protocol}, its method's accuracy is {figure}.")
    print(*data_sentences(model.spec.data), sep="\n")
    print(f"Its card is {saved.folder / 'README.md'}")


def show_predictions(report: "PredictionReport") -> None:
    """Prints each image's answer and likeliest classes, and the metrics if any image has a label."""
    predictions, metrics = report.predictions, report.metrics
    classes = list(predictions[0].probabilities)
    lines = []
    for one in predictions:
        likeliest = sorted(classes, key=lambda name: -one.probabilities[name])[:_CLASSES_SHOWN]
        probabilities = ", ".join(f"{name} {percent(one.probabilities[name])}%" for name in likeliest)
        answer = f"unsure: {one.unsure}" if one.unsure else one.predicted
        lines.append([one.path, one.label or "", answer, probabilities, one.explanation or ""])
    header = ["image", "label", "answer", "probabilities", "explanation" if predictions[0].explanation else ""]
    if not any(one.label for one in predictions):
        for line in (header, *lines):
            del line[1]
    print_table(header, lines)
    if metrics and report.performance:
        show_performance(report.performance)
        coverage, accuracy = (score_text(metrics[name], unit="%") for name in ("coverage", "covered_accuracy"))
        print(f"The model is sure of {coverage} of them, with accuracy {accuracy}.")
    print("", *report.notes, sep="\n")


def _score(row: Row, metric: Metric) -> str:
    return score_text(row.metric(metric.name), metric, "%")


def _listed(folds: list[int]) -> str:
    return ",".join(map(str, folds))
