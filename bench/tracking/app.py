"""MLflow's server as `bench ui` runs it: unchanged, but for how a browser first finds it."""

from typing import Any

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
    return app
