"""The two experiments of a dataset and protocol: one with a run for each result, and one with their folds."""

import json
from urllib.parse import quote, urlencode

from mlflow import MlflowClient
from mlflow.entities import ViewType
from mlflow.exceptions import MlflowException

from bench.data.cards import card_named
from bench.results.metrics import Metric
from bench.results.schema import Spec
from bench.tracking.database import artifact_root
from bench.workspace import Workspace

DESCRIPTION_TAG = "mlflow.note.content"
SPLIT_TAG = "bench.folds"
RANKING_TAGS = ("rank", "interval", "p against best")
_KEY_TAG = "bench.dataset_and_protocol"
_VIEW = "ranking"


def experiments_of(client: MlflowClient, workspace: Workspace, spec: Spec) -> tuple[str, str]:
    """Returns the ids of the experiments for a spec's runs and for its folds, created or restored if need be."""
    key = f"{spec.data.key} {spec.protocol}"
    name = _name(client, spec, key)
    return _opened(client, workspace, name, {_KEY_TAG: key}), _opened(client, workspace, f"{name} (folds)", {})


def runs_page(experiment: str, **query: str) -> str:
    """Returns the path of an experiment's table of runs. Without `workflowType`, MLflow may show its GenAI pages."""
    return (
        f"/#/experiments/{experiment}/runs?{urlencode({'workflowType': 'machine_learning', **query}, quote_via=quote)}"
    )


def ranking_page(experiment: str) -> str:
    """Returns the path of the view that `save_ranking_view` stores."""
    return runs_page(experiment, viewStateShareKey=_VIEW)


def save_ranking_view(client: MlflowClient, experiment: str, metric: Metric, split: str, summary: str) -> None:
    """Stores a view of the runs on one set of folds, best first, and links to it from the experiment's description."""
    score = f"metrics.`{metric.name}`"
    view = {
        "searchFilter": f"tags.`{SPLIT_TAG}` = '{split}' AND params.train_share = '1.0'",
        "orderByKey": score,
        "orderByAsc": metric.is_loss,
        "selectedColumns": [score, *(f"tags.`{name}`" for name in RANKING_TAGS)],
    }
    client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{_VIEW}", json.dumps(view))
    client.set_experiment_tag(
        experiment, DESCRIPTION_TAG, f"[The ranking, best first]({ranking_page(experiment)}). {summary}"
    )


def _name(client: MlflowClient, spec: Spec, key: str) -> str:
    """Returns the name of this dataset's and protocol's experiment, whatever the dataset was called at first."""
    data = spec.data
    if tagged := client.search_experiments(ViewType.ALL, filter_string=f"tags.`{_KEY_TAG}` = '{key}'"):
        return str(tagged[-1].name)
    if data.name == data.key or client.get_experiment_by_name(key):
        return key
    name = f"{data.name} {spec.protocol}"
    is_taken = card_named(data.name) or client.get_experiment_by_name(name)
    return f"{data.name}-{data.digest[:8]} {spec.protocol}" if is_taken else name


def _opened(client: MlflowClient, workspace: Workspace, name: str, tags: dict[str, str]) -> str:
    if (experiment := client.get_experiment_by_name(name)) is None:
        location = None if workspace.tracking_server else artifact_root(workspace)
        try:
            client.create_experiment(name, location, tags | {"mlflow.experimentKind": "custom_model_development"})
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # another machine was first
                raise
        experiment = client.get_experiment_by_name(name)
    if experiment.lifecycle_stage == "deleted":  # its name cannot be used again
        client.restore_experiment(experiment.experiment_id)
    return str(experiment.experiment_id)
