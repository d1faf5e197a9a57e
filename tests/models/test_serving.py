import base64
import os
import subprocess
import sys
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import psutil
import requests

import bench
from helpers import free_port, wait_until


def test_a_model_loads_and_serves_through_mlflow_with_the_same_answers(fitted, unseen):
    paths = sorted(unseen.glob("*/100.png"))
    expected = [one.cells() for one in bench.predict(fitted, *paths).predictions]
    table, loaded = pd.DataFrame({"image": [path.read_bytes() for path in paths]}), mlflow.pyfunc.load_model(fitted)
    assert loaded.predict(table).to_dict("records") == expected
    assert all(loaded.predict(table, params={"min_confidence": 1.0})["unsure"])

    port, folder = free_port(), Path(sys.executable).parent
    command = [folder / "mlflow", "models", "serve", "--env-manager", "local", "-m", fitted, "-p", str(port)]
    environment = os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
    server = psutil.Popen(command, env=environment, stderr=subprocess.DEVNULL)

    def post(contents):
        records = [{"image": base64.b64encode(content).decode()} for content in contents]
        try:
            return [
                requests.post(f"http://127.0.0.1:{port}/invocations", json={"dataframe_records": records}, timeout=60)
            ]
        except requests.ConnectionError:
            assert server.poll() is None

    try:
        assert wait_until(lambda: post(table["image"]))[0].json()["predictions"] == expected
        refusal = post([str(paths[0]).encode()])[0]
        assert refusal.status_code == 400 and "row 0: not a picture" in refusal.text
    finally:
        for process in (*server.children(recursive=True), server):
            process.kill()
        server.wait()
