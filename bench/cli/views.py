"""How each command's answer reads in a terminal."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bench.cli.output import print_table
from bench.report.phrases import budget_text, cost, percent, span
from bench.results.bootstrap import Interval, accuracy_interval
from bench.results.data_phrases import data_sentences
from bench.results.rows import dataset_names, groups_in, rows_of
from bench.results.schema import Result

if TYPE_CHECKING:
    from bench.api.checks import CheckReport
    from bench.api.leaderboards import Leaderboard
    from bench.api.models import Saved
    from bench.api.predictions import PredictionReport
    from bench.results.comparison import Comparison

_SIZES_SHOWN = 5
_CLASSES_SHOWN = 4


def show_result(result: Result) -> None:
    """Prints a run's scores and cost on one line, or the folds that it still lacks."""
    if result.missing:
        print(f"{result.spec.name}: {len(result.folds)} fold(s) finished; missing {_listed(result.missing)}.")
        return
    row = rows_of([result])[0]
    accuracy = f"{percent(row.accuracy)}% (95% interval {span(accuracy_interval(row))})"
    print(f"{row.name}: accuracy {accuracy}, macro F1 {percent(row.metric('macro_f1'))}%, {cost(row)}.")
    print(*data_sentences(result.spec.data), sep="\n")


def show_status(results: Sequence[Result]) -> None:
    """Prints a table of runs, each with its accuracy or its missing folds."""
    if not results:
        print("The workspace has no finished fold. Start with `bench run` or `bench demo`.")
        return
    lines, datasets = [], dataset_names(results)
    groupings = Counter(key for key, _ in {(result.spec.data.key, result.spec.data.grouping) for result in results})
    for result in results:
        spec = result.spec
        name = f"{spec.name}@untuned" if spec.untuned else spec.name
        if spec.train_share < 1:
            name += f" on {spec.train_share:.0%}"
        if spec.attempt:
            name += f", attempt {spec.attempt + 1}"
        done = f"{len(result.folds)}/{len(spec.data.folds)}"
        outcome = f"missing {_listed(result.missing)}" if result.missing else f"{percent(result.metrics['accuracy'])}%"
        protocol = f"{spec.protocol}, split {spec.split_seed}" if spec.split_seed else spec.protocol
        dataset = datasets[spec.data.key]
        if groupings[spec.data.key] > 1:
            dataset += ", ungrouped" if spec.data.is_ungrouped else f", {groups_in(result):,} groups"
        lines.append([name, dataset, protocol, spec.budget, spec.seed, result.id, done, outcome])
    print_table(["row", "dataset", "protocol", "budget", "seed", "run", "folds", "accuracy"], lines)


def show_curve(results: Sequence[Result]) -> None:
    """Prints a learning curve, as a table of accuracy by number of training images."""
    rows = [row for result in results for row in rows_of([result])]
    lines = [[f"{row.train_images:.0f}", percent(row.accuracy), span(accuracy_interval(row))] for row in rows]
    print_table(["training images", "accuracy", "95% interval"], lines)
    print("`bench leaderboard` draws the curve.")


def show_leaderboard(board: "Leaderboard") -> None:
    """Prints each ranking of a leaderboard, and the path of its page."""
    for table in board.tables:
        print(f"\n{board.dataset}, {table.title}", *data_sentences(table.data), sep="\n")
        lines = []
        for entry in table.ranking:
            row = entry.row
            scores = percent(row.accuracy), span(entry.interval), percent(row.metric("macro_f1"))
            lines.append([entry.place, row.name, *scores, budget_text(row), cost(row)])
        print_table(["rank", "row", "accuracy", "95% interval", "macro F1", "budget", "cost"], lines)
    tied = any(entry.tied for table in board.tables for entry in table.ranking)
    legend = "≈ marks a row not distinguished from the best. " if tied else ""
    print(f"\n{legend}The full leaderboard is {board.page}")


def show_comparison(comparison: "Comparison") -> None:
    """Prints two rows' accuracies, their difference, the significance tests and the verdict."""
    from bench.results.comparison import p_text

    (one, other), (low, high) = comparison.names, comparison.interval
    lines = [[name, f"{percent(value)}%"] for name, value in zip(comparison.names, comparison.accuracies, strict=True)]
    interval = f"95% interval {100 * low:+.1f} to {100 * high:+.1f}"
    lines.append(["difference", f"{100 * comparison.difference:+.1f} points ({interval})"])
    lines += [[name, f"p {p_text(test.p)}"] for name, test in comparison.tests.items()]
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
    header = ["image", "label", "answer", "probabilities", "maps" if predictions[0].explanation else ""]
    if not metrics:  # no image has a label
        for line in (header, *lines):
            del line[1]
    print_table(header, lines)
    if metrics:
        shown = {name: percent(value) if value is None else f"{percent(value)}%" for name, value in metrics.items()}
        print(
            f"\nAgainst the labels: accuracy {shown['accuracy']}, balanced accuracy {shown['balanced_accuracy']}, "
            f"macro F1 {shown['macro_f1']}. Sure of {shown['coverage']}, with accuracy {shown['covered_accuracy']}."
        )
    print("", *report.notes, sep="\n")


def _listed(folds: list[int]) -> str:
    return ",".join(map(str, folds))
