"""`trainop token`. These commands work on the database itself, and so need no token."""

import click

from service.cli.installation import home_option, named_database


@click.group()
def token() -> None:
    """Manage bearer tokens. Once one exists, every request needs one."""


@token.command()
@click.argument("name")
@click.option("--role", type=click.Choice(["read", "submit", "admin"]), required=True)
@home_option
def create(name: str, role: str) -> None:
    """Print a new token. Only its hash is stored, so it cannot be shown again."""
    from service.auth.tokens import Role, create_token

    if not (name.isprintable() and 0 < len(name) <= 100):
        raise click.BadParameter("should be 1 to 100 printable characters", param_hint="NAME")
    with named_database() as database, database.write() as session:
        secret = create_token(session, name, Role[role.upper()])
    click.echo(secret)


@token.command("list")
@home_option
def list_tokens() -> None:
    """List the tokens' names and roles."""
    from sqlalchemy import select

    from service.models import Token

    with named_database() as database, database.read() as session:
        for each in session.scalars(select(Token).order_by(Token.created_at)):
            revoked = f"\trevoked {each.revoked_at:%F}" if each.revoked_at else ""
            click.echo(f"{each.name}\t{each.role}\tcreated {each.created_at:%F}{revoked}")


@token.command()
@click.argument("name")
@home_option
def revoke(name: str) -> None:
    """Make a token, and its tickets, useless."""
    from service.auth.tokens import revoke_token

    with named_database() as database, database.write() as session:
        revoke_token(session, name)
