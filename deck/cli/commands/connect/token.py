import click


@click.command("token")
@click.option("--new", "renew", is_flag=True, help="Replace it. The old one stops working at once.")
def command(renew: bool) -> None:
    """Print the bearer token that `deck serve` asks for.

    \b
    Example:
      curl -H "Authorization: Bearer $(deck token)" http://127.0.0.1:9893/health
    """
    from deck.bus.token import load_token

    click.echo(load_token(renew=renew))
