"""MLflow's server as `bench ui` runs it, which sets a browser's first choices and draws the figures that runs lack."""

import contextlib
import re
from typing import Any

from bench.errors import BenchError
from bench.tracking.database import run_folder
from bench.workspace import Workspace

# The interface keeps these choices in the browser alone. Without them, choosing an experiment leads to its GenAI
# pages, and an assistant's panel covers a third of the table. They are set once, so that a user can change them.
_DEFAULTS = b"""<script>
if (!localStorage.getItem("bench.visited")) {
  localStorage.setItem("bench.visited", "true");
  localStorage.setItem("mlflow.workflowType_v1", '"machine_learning"');
  localStorage.setItem("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true");
}
</script></head>"""


def create_app() -> Any:
    """Returns the application. pyproject.toml registers it with MLflow."""
    from mlflow import server
    from mlflow.server.asgi import app

    serve = server.app.view_functions["serve"]

    def serve_with_defaults() -> Any:
        response = server.app.make_response(serve())
        response.direct_passthrough = False
        response.set_data(response.get_data().replace(b"</head>", _DEFAULTS, 1))
        return response

    server.app.view_functions["serve"] = serve_with_defaults
    server.app.before_request(_draw_before_listing)
    return app


def _draw_before_listing() -> None:
    """Draws a run's figures when its files are first listed, as the page Artifacts does."""
    from flask import request

    run_id = request.args.get("run_id") or request.args.get("run_uuid", "")
    if request.path.endswith("/mlflow/artifacts/list") and re.fullmatch("[0-9a-f]{32}", run_id):
        from bench.tracking.figures import draw_if_missing

        with contextlib.suppress(BenchError, OSError):  # a damaged result or a full disk must not hide the other files
            draw_if_missing(run_folder(Workspace.from_environment(), run_id))
