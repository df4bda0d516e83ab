"""The `trainop` command. Each command imports what it needs as it runs, so --help is quick."""

import click

from service.cli import (
    doctor,
    fleet,
    generating,
    predicting,
    reading,
    reports,
    results,
    serve,
    steering,
    submitting,
    sweeping,
    token,
    usage,
    webhook,
    whole_files,
)

SECTIONS: dict[str, list[click.Command]] = {
    "Submit and follow jobs": [
        submitting.submit,
        submitting.plan,
        reading.ls,
        reading.show,
        reading.data,
        reading.watch,
        reading.logs,
        reading.events,
    ],
    "Search for the best settings": [sweeping.sweep, sweeping.sweeps],
    "Steer jobs and sweeps": [
        steering.adjust,
        steering.pause,
        steering.resume,
        steering.cancel,
        steering.delete,
    ],
    "Get results": [
        reports.report,
        predicting.predict,
        generating.generate,
        whole_files.evaluate,
        whole_files.predictions,
        results.download,
        results.metrics,
        results.checkpoints,
    ],
    "Workers and stored files": [fleet.workers, fleet.drain, submitting.upload, submitting.files],
    "Share the fleet": [fleet.whoami, usage.usage, usage.prune, webhook.webhook],
    "Run the service": [
        serve.up,
        serve.api,
        serve.worker,
        serve.migrate,
        token.token,
        doctor.doctor,
    ],
}


class Sectioned(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                room = formatter.width - width - 6
                formatter.write_dl(
                    [(f"{each.name:{width}}", each.get_short_help_str(room)) for each in commands]
                )


@click.group(
    cls=Sectioned,
    commands=[command for commands in SECTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="trainop")
def main() -> None:
    """A self-hosted training-job service. Settings come from TRAINOP_* variables.

    \b
    trainop up                         # in one terminal
    trainop submit job.yaml --watch    # in another
    """
