"""Results, read back from an MLflow server or database."""

from pathlib import Path

import sqlalchemy
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from bench.errors import BenchError
from bench.results.schema import Result
from bench.tracking.client import search_all
from bench.tracking.database import is_mlflow_database
from bench.tracking.layout import FOLD_TAG, PARENT
from bench.tracking.mirror import stored_result

_DATABASE_SERVERS = ("postgresql", "mysql", "mssql")


def pull_results(uri: str) -> list[Result]:
    """Returns every result that MLflow holds at this URI. Raises BenchError if it has none, or cannot be read."""
    try:
        _check_database(uri)
        client = MlflowClient(uri)
        experiments = [experiment.experiment_id for experiment in client.search_experiments(max_results=50_000)]
        parents = search_all(client, experiments, f"tags.`{FOLD_TAG}` = '{PARENT}'")
        results = [result for parent in parents if (result := stored_result(client, parent))]
    except (MlflowException, sqlalchemy.exc.SQLAlchemyError, ImportError) as error:
        raise BenchError(f"Cannot read from MLflow at {uri}. Check the address, and that the server is up.") from error
    if not results:
        raise BenchError(f"MLflow at {uri} holds no results of implant-bench. Check the address.")
    return results


def _check_database(uri: str) -> None:
    """Refuses a database that is missing or not MLflow's, since MLflow would create its tables there."""
    if uri.startswith("sqlite"):
        is_mlflows = is_mlflow_database(Path(sqlalchemy.make_url(uri).database or ""), thoroughly=True)
    elif uri.startswith(_DATABASE_SERVERS):
        engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
        is_mlflows = sqlalchemy.inspect(engine).has_table("experiments")
    else:
        return
    if not is_mlflows:
        advice = "Check the path, or import the workspace's folder."
        raise BenchError(f"There is no whole MLflow database at {uri}. {advice}")
