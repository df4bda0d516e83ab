"""The Flask app."""

from flask import Flask

from service.api import (
    artifacts,
    files,
    generate,
    jobs,
    metrics,
    openai,
    pages,
    predict,
    predictions,
    reports,
    streams,
    sweeps,
    system,
    usage,
    webhooks,
    workers,
)
from service.api.access import guard_access
from service.api.bodies import close_uploads
from service.api.monitoring import add_monitoring
from service.api.problems import as_problem
from service.api.watcher import Watcher
from service.context import Context
from service.jobs.creation import create_jobs
from service.models.group_commit import GroupCommit


def create_app(context: Context) -> Flask:
    app, watcher = Flask(__name__, static_folder=None), Watcher(context)
    app.teardown_request(close_uploads)
    app.url_map.strict_slashes = app.url_map.merge_slashes = False
    commits = GroupCommit(context.database, create_jobs)
    app.extensions |= {"trainop": context, "watcher": watcher, "commits": commits}
    add_monitoring(app, context, watcher)
    guard_access(app)
    app.after_request(openai.in_their_form)
    app.register_error_handler(Exception, as_problem)
    of_jobs = (jobs, files, metrics, streams, artifacts, reports, predict, predictions, generate)
    for resource in (*of_jobs, sweeps, workers, usage, webhooks, openai, system, pages):
        app.register_blueprint(resource.blueprint)
    return app
