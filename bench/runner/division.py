"""From a request's data and protocol to the dataset, its folds, and the question that is asked of it."""

from dataclasses import dataclass, replace

from bench.data.cards import ShippedCard
from bench.data.dataset import Dataset, assemble, name_of
from bench.data.decoding import DECODING_VERSION
from bench.data.external import with_test_set
from bench.data.protocols import DEFAULT_PROTOCOL, EXTERNAL, Protocol, protocol_named
from bench.data.scan import Scanner
from bench.data.sources.lookup import chosen_source
from bench.data.splits import Split
from bench.errors import BenchError
from bench.hashing import digest
from bench.results.comparison import why_undefined
from bench.results.metrics import grades_of, metric_named
from bench.results.performance import positive_class
from bench.results.schema import About, DataSpec, fold_digest
from bench.runner.request import Request
from bench.workspace import CacheFolders


@dataclass(frozen=True)
class Division:
    """A dataset, divided into folds."""

    dataset: Dataset
    protocol: str
    splits: list[Split]
    spec: DataSpec
    own_metric: str | None
    """What `--metric` or the card gave."""
    grades: list[str] | None
    """The classes in the card's order."""

    def folds_by_image(self) -> list[list[int]]:
        """Returns, for each image, the folds that test it."""
        folds: list[list[int]] = [[] for _ in self.dataset.pictures]
        for fold, (_, test) in enumerate(self.splits):
            for at in test.tolist():
                folds[at].append(fold)
        return folds


def protocol_of(request: Request) -> Protocol:
    """Returns a request's protocol, which `--test` makes external."""
    if request.test and request.protocol not in (DEFAULT_PROTOCOL, EXTERNAL):
        raise BenchError(f"--test trains on all of --data, so it cannot go with --protocol {request.protocol}.")
    if request.protocol == EXTERNAL and not request.test:
        raise BenchError("--protocol external needs the dataset to test on: --test DATA.")
    return protocol_named(EXTERNAL if request.test else request.protocol)


def divide(request: Request, side: int, cache: CacheFolders, scanner: Scanner) -> Division:
    """Reads a request's images at this size, and divides them by its protocol."""
    protocol = protocol_of(request)
    asked = request.metric and metric_named(request.metric)  # a misspelling is told before the images are read
    found = scanner(chosen_source(request.data, request.label, request.patient), side, cache)
    options = {"group_copies": not request.ignore_copies, "skip_bad": request.skip_bad}
    test_name = None
    if request.test:
        home = assemble(found, min_groups=protocol.min_groups, **options)
        test = scanner(chosen_source(request.test, request.label, request.patient), side, cache)
        both = assemble(with_test_set(found, test), min_groups=protocol.min_groups, keep_split=True, **options)
        dataset, test_name = replace(both, name=home.name, key=home.key), name_of(test) or "test"
    else:
        dataset = assemble(found, min_groups=protocol.min_groups, keep_split=protocol.keeps_given_split, **options)
    card, classes = found.card, dataset.classes
    if card.grades and (ungraded := sorted(set(classes) - set(card.grades))):
        raise BenchError(f"The card's grades lack the class {ungraded[0]!r}. List every class, from lowest to highest.")
    dataset = replace(dataset, labelled=replace(dataset.labelled, grades=grades_of(classes, card.grades)))
    metric = asked or (card.metric and metric_named(card.metric))
    if metric and metric.name == "quadratic_kappa" and dataset.labelled.grades is None:
        raise BenchError(f"{dataset.name} has no {metric.title}: {why_undefined(metric)}.")
    stated = request.positive or card.positive
    positive = positive_class(classes, dataset.labelled.labels, stated)
    about = _about(dataset, classes[positive] if stated and positive is not None else None, test_name)
    splits = protocol.folds(dataset, request.split_seed)
    spec = _data_spec(dataset, splits, about)
    return Division(dataset, protocol.name, splits, spec, metric.name if metric else None, card.grades)


def _data_spec(dataset: Dataset, splits: list[Split], about: About) -> DataSpec:
    data = dataset.labelled
    if not all(len(test) and len(set(data.labels[train])) > 1 for train, test in splits):
        raise BenchError(
            "The patients are too few, or span too many classes, to fill these folds. Use fewer: --protocol cv3."
        )
    return DataSpec(
        name=dataset.name,
        digest=dataset.digest,
        images=len(data),
        classes=digest(dataset.classes),
        grouping=digest(data.groups.tolist()),
        folds=[
            fold_digest([data.images.ids[i] for i in test], data.labels[test].tolist(), data.groups[test].tolist())
            for _, test in splits
        ],
        decoding=1 if all(picture.is_as_stored for picture in dataset.pictures) else DECODING_VERSION,
        about=about,
    )


def _about(dataset: Dataset, positive: str | None, test_name: str | None) -> About:
    source, card = dataset.scan.source, dataset.scan.card
    return About(
        key=dataset.key,
        credit="" if isinstance(card, ShippedCard) else card.credit,
        label=source.label,
        patient=source.patient,
        positive=positive,
        test_name=test_name,
        shortcuts={one.clue: round(one.balanced_accuracy, 3) for one in dataset.shortcuts if one.predicts},
        chance=round(1 / len(dataset.classes), 3),
        **vars(dataset.grouping),
    )
