"""Results, read back from an MLflow server or database."""

from mlflow.exceptions import MlflowException

from bench.errors import BenchError
from bench.results.schema import Result
from bench.tracking.client import connect, search_all
from bench.tracking.mirror import FOLD_TAG, PARENT, stored_result


def pull_results(uri: str) -> list[Result]:
    try:
        client = connect(uri)
        experiments = [experiment.experiment_id for experiment in client.search_experiments(max_results=50_000)]
        parents = search_all(client, experiments, f"tags.`{FOLD_TAG}` = '{PARENT}'")
        return [result for parent in parents if (result := stored_result(client, parent))]
    except MlflowException as error:
        raise BenchError(f"Cannot read from MLflow at {uri}. Check the address, and that the server is up.") from error
