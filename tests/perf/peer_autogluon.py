"""The peer's side of peer.py, run in its own environment, in a folder with train.csv and test.csv.

python peer_autogluon.py TIMM_MODEL
"""

import json
import os
import sys
from pathlib import Path

import pandas as pd
from autogluon.multimodal import MultiModalPredictor

if __name__ == "__main__":
    started = sum(os.times()[:4])
    predictor = MultiModalPredictor(label="label", path="peer")
    # With its own batch of 128, an epoch of a few hundred images would be two or three steps.
    changes = {"model.timm_image.checkpoint_name": sys.argv[1], "env.batch_size": 16}
    changes |= {"env.num_workers": 0, "env.num_workers_inference": 0}  # it has one core
    predictor.fit(pd.read_csv("train.csv"), hyperparameters=changes, seed=0)
    predicted = predictor.predict(pd.read_csv("test.csv").drop(columns="label"))
    answer = {"predicted": predicted.tolist(), "seconds": sum(os.times()[:4]) - started}
    Path("answer.json").write_text(json.dumps(answer))
