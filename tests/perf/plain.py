"""The baseline: the same work as a researcher would script it. Prints one JSON object.

python plain.py train MODEL STEPS | features | tuned
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import InterpolationMode, v2

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
WORKERS = min(8, os.cpu_count())
PATHS = sorted(Path(os.environ["BENCH_DATA"]).glob("*.jpg"))
LABELS = np.unique([path.name.split(".")[0] for path in PATHS], return_inverse=True)[1]


class XRays(Dataset):
    def __init__(self, views, *last_steps):
        self.views, self.resize = views, v2.Resize((224, 224))
        self.finish = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True), *last_steps])

    def __len__(self):
        return len(PATHS) * self.views

    def __getitem__(self, index):
        image, view = divmod(index, self.views)
        picture = self.resize(Image.open(PATHS[image]).convert("RGB"))
        return self.finish(v2.functional.rotate(picture, 10 * view, InterpolationMode.BILINEAR)), LABELS[image]


def train(name, steps):
    torch.backends.cudnn.benchmark = True
    model = timm.create_model(f"{name}.tv_in1k", pretrained=True, num_classes=4).to(DEVICE).train()
    data = XRays(37, v2.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"]))
    loader = DataLoader(data, 10, shuffle=True, num_workers=WORKERS, pin_memory=DEVICE == "cuda")
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9, weight_decay=0.0001)
    warm_up = 2
    for step, (images, labels) in zip(range(warm_up + int(steps)), loader, strict=False):
        if step == warm_up:
            started = time.perf_counter()
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images.to(DEVICE)), labels.to(DEVICE))
        loss.backward()
        optimizer.step()
        loss.item()
        seconds = time.perf_counter() - started if step >= warm_up else 0
    return {"seconds": seconds}


def feature_maps():
    model = timm.create_model("densenet201.tv_in1k", pretrained=True).to(DEVICE).eval()
    with torch.no_grad():
        batches = DataLoader(XRays(1), 32, num_workers=WORKERS)
        return torch.cat([model.forward_features(images.to(DEVICE)).cpu() for images, _ in batches]).numpy()


def features():
    started = time.perf_counter()
    feature_maps()
    return {"seconds": time.perf_counter() - started}


def tuned():
    """The first of ten folds, with the product's search space, sampler and pruner."""
    import optuna
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold

    started = time.perf_counter()
    maps = feature_maps()
    pooled = {"flat": maps.reshape(len(maps), -1), "avg": maps.mean(axis=(2, 3)), "max": maps.max(axis=(2, 3))}
    extracted = time.perf_counter()
    train, test = next(StratifiedKFold(10, shuffle=True, random_state=0).split(maps, LABELS))

    def score(fit, scored, pooling, C, **options):
        model = LogisticRegression(solver="newton-cg", alpha=1 / C, **options).fit(pooled[pooling][fit], LABELS[fit])
        return model.score(pooled[pooling][scored], LABELS[scored])

    def objective(trial):
        trial.suggest_categorical("pooling", list(pooled))
        trial.suggest_float("C", 1e-4, 100, log=True)
        trial.suggest_categorical("class_weight", [None, "balanced"])
        scores = []
        for step, (fit, scored) in enumerate(
            StratifiedKFold(3, shuffle=True, random_state=0).split(train, LABELS[train])
        ):
            scores.append(score(train[fit], train[scored], **trial.params))
            trial.report(np.mean(scores), step)
            if step < 2 and trial.should_prune():
                raise optuna.TrialPruned
        return np.mean(scores)

    sampler, pruner = (
        optuna.samplers.TPESampler(n_startup_trials=5, seed=0),
        optuna.pruners.MedianPruner(n_startup_trials=1),
    )
    study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
    study.enqueue_trial({"pooling": "flat", "C": 0.1, "class_weight": None})
    study.optimize(objective, n_trials=20)
    score(train, test, **study.best_params)
    return {"features": extracted - started, "fold": time.perf_counter() - extracted}


if __name__ == "__main__":
    print(json.dumps({"train": train, "features": features, "tuned": tuned}[sys.argv[1]](*sys.argv[2:])))
