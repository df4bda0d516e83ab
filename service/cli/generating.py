"""`generate`."""

import sys
from contextlib import suppress
from typing import Any

import click

import trainop
from service.cli import display
from service.cli.options import checkpoint_option
from service.cli.remote import client_command, job_id


@client_command
@click.argument("job")
@click.argument("text", required=False)
@click.option("--prompt", metavar="TEXT", help="Continue this as it stands, without a template.")
@click.option("--message", metavar="TEXT", help="Answer this as a user's message in a chat.")
@click.option("--system", metavar="TEXT", help="The chat's system message.")
@checkpoint_option(help="0 is the model before training.")
@click.option("--max-tokens", type=click.IntRange(1), default=256, show_default=True)
@click.option("--temperature", type=click.FloatRange(0), default=0, help="[default: 0, greedy]")
@click.option("--top-p", type=click.FloatRange(0, 1), default=1, show_default=True)
@click.option("--seed", type=int, help="The same seed draws the same text.")
@click.option("--stop", metavar="TEXT", multiple=True, help="End before this. Repeatable.")
def generate(
    client: "trainop.Client",
    job: str,
    text: str | None,
    prompt: str | None,
    message: str | None,
    system: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Generate text with a job's language model.

    TEXT is a user's message if the job trained on chats, and else a text to continue. A - reads it
    from the standard input.
    """
    if [text, prompt, message].count(None) != 2:
        raise click.UsageError("give one of TEXT, --prompt and --message")
    if prompt is not None and system is not None:
        raise click.UsageError("--system cannot be combined with --prompt")
    job = job_id(client, job)
    text = sys.stdin.read().removesuffix("\n") if text == "-" else text
    if text is not None and (system is not None or _trains_on_chats(client, job)):
        message = text
    asked: Any = text if prompt is None else prompt
    if message is not None:
        turns = (("system", system), ("user", message))
        asked = [{"role": role, "content": each} for role, each in turns if each is not None]
    if as_json:
        display.terminal.print_json(client.generate(job, asked, **options))
        return
    for piece in client.generate_stream(job, asked, **options):
        display.terminal.print_text(piece if isinstance(piece, str) else "\n")
        if isinstance(piece, trainop.Generation) and piece.finish_reason == "length":
            is_ours = piece.tokens == options["max_tokens"]
            limit = "--max-tokens" if is_ours else "the model's longest row"
            display.terminal.Terminal(stderr=True).hint(f"The text was cut at {limit}.")


def _trains_on_chats(client: "trainop.Client", job: str) -> bool:
    with suppress(trainop.Conflict):
        dialogues = client.data(job).dialogues
        return bool(dialogues and dialogues.form == "chats")
    raise click.UsageError("the job has not read its data yet, so give --prompt or --message")
