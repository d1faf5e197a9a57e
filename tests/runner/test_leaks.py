"""Rule one: a method never sees a test label, and sees test images only to predict them."""

import gc
import types
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bench
from bench.data.images import Images
from bench.methods.majority import Majority
from bench.methods.networks import auto, dre_net, network
from bench.runner import job as job_module
from bench.runner.job import Job, run_fold
from bench.tuning.space import Range, Space
from helpers import TINY, TINY_AUTO, TINY_NETWORK, load, plan_of


def job_for(method, data, protocol="cv4", **options):
    plan = plan_of(method, data=data, protocol=protocol, budget="quick", **options)
    return Job.of(plan)


def fold_of(job, fold=0, scratch="scratch"):
    return run_fold(job, fold, "cpu", Path(f"{scratch}{fold}"), lambda event: None)


def reachable_images(*roots):
    """The ids in every Images that can be reached from these values: their fields, closures and bound methods."""
    ids, seen, waiting = set(), set(), list(roots)
    while waiting:
        if id(value := waiting.pop()) not in seen and not isinstance(value, type | types.ModuleType):
            seen.add(id(value))
            if isinstance(value, Images):
                assert len(value.pictures) == len(value.pixels) == len(value.ids)
                # A view of a larger array would carry other images.
                assert all(one.base is None or np.size(one.base) == one.size for one in value.pictures)
                ids |= set(value.ids)
            if isinstance(value, types.FunctionType):  # its globals lead to every module, and so to the test itself
                waiting += [value.__closure__, value.__defaults__, value.__kwdefaults__]
            elif not isinstance(value, types.FrameType):
                waiting += gc.get_referents(value)
    return ids


def test_the_spy_sees_into_closures_and_bound_methods(small):
    images = load(small).labelled.images
    assert reachable_images(lambda: images) == reachable_images(images.take) == set(images.ids)


class Spy(Majority):
    embeds = True

    def __init__(self, inner_split):
        self.inner_split, self.fits = inner_split, []

    def fit(self, train, params, context):
        self.fits.append((reachable_images(train, params, context), set(train.images.ids), context.watch))
        model = super().fit(train, params, context)
        object.__setattr__(model, "embed", lambda images: np.ones((len(images), 2)))
        return model

    def final_model(self, train, params, trials, context):
        self.fits.append((reachable_images(train, trials), set(train.images.ids), None))
        return self.fit(train, params, context)


@pytest.mark.parametrize("inner_split", ["folds", "holdout"])
@pytest.mark.parametrize("protocol", ["cv4", "holdout", "5x2cv", "open-world"])
def test_a_spy_receives_no_test_image_and_no_split_divides_a_patient(small, monkeypatch, protocol, inner_split):
    lines = [f"{path},{path.parent.name},{path.parent.name}{int(path.stem) // 2}\n" for path in small.glob("*/*")]
    Path("m.csv").write_text("path,label,patient\n" + "".join(lines))
    job = replace(job_for("majority", "m.csv", protocol), space=Space({"x": Range(default=1, low=0, high=9)}, trials=3))
    patient = dict(zip(job.data.images.ids, job.data.groups, strict=True))
    for fold in range(len(job.splits)):
        spy = Spy(inner_split)
        monkeypatch.setattr(job_module, "create_method", lambda info, spy=spy: spy)
        tested = fold_of(job, fold).images
        assert len(spy.fits) >= 4
        for reachable, fitted, watch in spy.fits:
            assert fitted <= reachable
            assert not {patient[image] for image in reachable} & {patient[image] for image in tested}
            assert not {patient[image] for image in fitted} & {patient[image] for image in (watch.ids if watch else ())}
        assert spy.fits[-1][1] == patient.keys() - set(tested)  # the winner is refitted on everything else


def test_no_fit_of_auto_can_reach_a_test_image_or_is_scored_on_its_own_training_images(small, monkeypatch):
    fine_tune, fits = auto.fine_tune, []

    def spy(config, data, context, *rest):
        fits.append((reachable_images(config, data, context, rest), set(data.images.ids), context.watch))
        return fine_tune(config, data, context, *rest)

    monkeypatch.setattr(auto, "fine_tune", spy)
    values = TINY_AUTO | {"epochs": 1, "portfolio": "tiny,tiny_crop"}
    space = {"params": {"trial_member": {"choices": [1, 2]}}}
    tested = set(fold_of(job_for("auto", small, trials=2, set=values, space=space)).images)
    assert {len(fitted) for _, fitted, _ in fits[:-2]} == {18} and [len(one[1]) for one in fits[-2:]] == [24, 24]
    for reachable, fitted, watch in fits:
        assert fitted <= reachable and not reachable & tested
        assert not fitted & set(watch.ids if watch else ())


def test_no_part_of_dre_net_is_scored_on_images_that_it_was_fitted_on(small, start_afresh, monkeypatch):
    start_afresh("cold")
    fine_tune, train_head, scores = dre_net.fine_tune, dre_net.train_network, network.Network.scores
    features, fitted_on, scored = network.Network.features, {}, []

    def spy_on_backbone(config, data, *rest):
        tuned = fine_tune(config, data, *rest)
        fitted_on[tuned.layers[0]] = set(data.images.ids)
        return tuned

    def spy_on_features(self, images, views):
        fitted_on["features"] = set(images.ids)
        return features(self, images, views)

    def spy_on_head(head, *given, **named):
        fitted_on[head[0]] = fitted_on["features"]
        return train_head(head, *given, **named)

    def spy_on_scores(self, images, views=None):
        if len(self.layers) == 2:
            scored.append((set(images.ids), [fitted_on[part] for part in (*self.layers, self.classifier)]))
        return scores(self, images, views)

    monkeypatch.setattr(dre_net, "fine_tune", spy_on_backbone)
    monkeypatch.setattr(dre_net, "train_network", spy_on_head)
    monkeypatch.setattr(network.Network, "features", spy_on_features)
    monkeypatch.setattr(network.Network, "scores", spy_on_scores)
    fold_of(job_for("dre_net", small, trials=2, set=TINY_NETWORK | {"epochs": 1, "layers": "last"}))
    assert [[len(images), *map(len, parts)] for images, parts in scored] == [[6, 18, 18, 18]] * 2 + [[8, 24, 24, 24]]
    assert not any(images & part for images, parts in scored for part in parts)


@pytest.mark.parametrize(
    ("method", "trials", "fixed"),
    [("resnet18_lr", 4, TINY), ("test_resnet", 4, TINY_NETWORK), ("auto", 2, TINY_AUTO | {"epochs": 1})],
)
def test_changing_test_labels_changes_no_choice_or_prediction(small, start_afresh, method, trials, fixed):
    outcomes, (train, test) = [], job_for(method, small).splits[0]
    for name, changed in (("same", []), ("test", test), ("train", train[::2])):
        start_afresh(name)
        job = job_for(method, small, trials=trials, set=fixed)
        labels = job.data.labels.copy()
        labels[changed] = (labels[changed] + 1) % 4
        fold = fold_of(replace(job, data=replace(job.data, labels=labels)), scratch=name)
        outcomes.append((fold.params, [(trial.params, trial.value) for trial in fold.trials], fold.probabilities))
    assert outcomes[0] == outcomes[1] != outcomes[2]


def scores_on_true_and_shuffled_labels(job):
    """For each, the mean over folds of the test's balanced accuracy, and of the first trial's inner score."""
    bench.fetch(job.info.backbones[0], data="phantoms")
    true = job.data.labels
    for name, labels in (("true", true), ("shuffled", np.random.default_rng(0).permutation(true))):
        changed = replace(job, data=replace(job.data, labels=labels))
        folds = [fold_of(changed, fold, name) for fold in range(len(job.splits))]
        yield np.mean([[fold.metrics["balanced_accuracy"], fold.trials[0].value] for fold in folds], axis=0)


@pytest.mark.parametrize("aug", ["none", "ria"])
def test_with_shuffled_labels_a_tuned_hybrid_is_at_chance(aug):
    job = job_for("resnet18_lr", "phantoms", aug=aug, trials=6, set={"image_size": 64, "views": 4})
    true, shuffled = scores_on_true_and_shuffled_labels(job)
    assert min(true) > 0.6
    # Chance is 0.25, with a deviation of 0.04. A view on the wrong side of an inner split would show too.
    assert max(abs(shuffled - 0.25)) < 0.12


@pytest.mark.parametrize(
    ("method", "fixed"), [("resnet18", {"layers": "last"}), ("auto", {"depth": 0, "portfolio": "tiny", "lr": 0.001})]
)
def test_with_shuffled_labels_a_network_that_trains_on_from_its_trials_is_at_chance(method, fixed):
    values = {"image_size": 64, "views": 1, "epochs": 3, "trial_epochs": 1} | fixed
    space = {"params": {"weight_decay": {"choices": [0.01, 0.05]}}}
    job = job_for(method, "phantoms", "cv2", trials=2, space=space, set=values)
    (true, _), (shuffled, _) = scores_on_true_and_shuffled_labels(job)
    assert true > 0.5 and abs(shuffled - 0.25) < 0.12
