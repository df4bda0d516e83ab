"""`trainop webhook`."""

import time

import click

import trainop
from service.cli import display
from service.cli.options import label_filters, limit_option
from service.cli.remote import client_command, for_each, print_reply

TEST_SECONDS = 30
POLL_SECONDS = 0.2


@client_command
@click.argument("receiver", metavar="URL")
@click.option(
    "--event", "events", metavar="TYPE", multiple=True, help="Such as job.failed. By default all."
)
@click.option("--label", "labels", metavar="KEY[=VALUE]", multiple=True, help="Only such jobs.")
def create(
    client: "trainop.Client",
    receiver: str,
    events: tuple[str, ...],
    labels: tuple[str, ...],
    as_json: bool,
) -> None:
    """Add a webhook, and print its id and its secret, which cannot be shown again."""
    made = client.create_webhook(receiver, events=events, labels=label_filters(labels))
    print_reply(made, as_json, lambda _: click.echo(f"{made.id}\t{made.secret}"))


@client_command
def list_webhooks(client: "trainop.Client", as_json: bool) -> None:
    """List the webhooks."""
    print_reply(client.webhooks(), as_json, display.fleet.print_webhooks)


@client_command
@click.argument("webhook_id")
def test(client: "trainop.Client", webhook_id: str, as_json: bool) -> None:
    """Send a test, and wait for the answer. Exits with 1 unless the receiver accepts it."""
    sent, deadline = client.test_webhook(webhook_id), time.monotonic() + TEST_SECONDS
    while not (sent.status or sent.error) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        newest = client.deliveries(webhook_id, limit=100)
        sent = next((each for each in newest if each.id == sent.id), sent)
    print_reply([sent], as_json, display.fleet.print_deliveries)
    if sent.state != "delivered":
        raise click.exceptions.Exit(1)


@client_command
@click.argument("webhook_id")
@limit_option
def deliveries(client: "trainop.Client", webhook_id: str, limit: int, as_json: bool) -> None:
    """List what was sent to a webhook, and what is pending."""
    print_reply(client.deliveries(webhook_id, limit=limit), as_json, display.fleet.print_deliveries)


@client_command
@click.argument("webhook_ids", metavar="WEBHOOK_ID...", nargs=-1, required=True)
def delete(client: "trainop.Client", webhook_ids: tuple[str, ...], as_json: bool) -> None:
    """Delete webhooks, with their pending deliveries."""

    def delete_one(name: str) -> None:
        client.delete_webhook(name)
        deleted = {"id": name, "deleted": True}
        print_reply(deleted, as_json, lambda _: click.echo(f"Deleted {name}."), one_line=True)

    for_each(webhook_ids, delete_one)


webhook = click.Group(
    "webhook",
    {
        "create": create,
        "list": list_webhooks,
        "test": test,
        "deliveries": deliveries,
        "delete": delete,
    },
    help="Have other services told when jobs start or end.",
)
