"""The peer's side of peer.py, run in its own environment, in a folder with train.csv and test.csv.

python peer_autogluon.py TIMM_MODEL SECONDS
"""

import json
import sys
import time

import pandas as pd
from autogluon.multimodal import MultiModalPredictor

if __name__ == "__main__":
    started = time.perf_counter()
    predictor = MultiModalPredictor(label="label", problem_type="multiclass", path="peer")
    # It gets auto's backbone and batch size: its own batch of 128 would leave it a dozen steps in this time.
    changes = {"model.timm_image.checkpoint_name": sys.argv[1], "env.batch_size": 16}
    predictor.fit(pd.read_csv("train.csv"), time_limit=int(sys.argv[2]), hyperparameters=changes, seed=0)
    predicted = predictor.predict(pd.read_csv("test.csv").drop(columns="label"))
    print("\n" + json.dumps({"predicted": predicted.tolist(), "seconds": time.perf_counter() - started}))
