import click


@click.command("type", hidden=True)
def command() -> None:
    """Type into an agent's pane on this host, as the request on stdin says. deck runs it for `s` and `x`.

    \b
    Example:
      ssh NAME deck type
    """
    import asyncio
    import sys
    from contextlib import redirect_stdout

    from msgspec import DecodeError, json

    from deck.config.file import Config
    from deck.control.drive import TypeReply, TypeRequest
    from deck.control.keyboard import Keyboard
    from deck.model.problems import UserError
    from deck.sources.terminal import Target

    if sys.stdin.isatty():
        raise click.UsageError("this reads a request from another deck, not from a terminal")
    refusal = ""
    try:
        with redirect_stdout(sys.stderr):  # a stray print in a source must not reach the reply
            request = json.decode(sys.stdin.buffer.read(), type=TypeRequest)
            keyboard = Keyboard(request.engine, Target(request.agent, request.terminal), Config.load())
            asyncio.run(keyboard.send(request.text) if request.action == "send" else keyboard.interrupt())
    except DecodeError as error:
        refusal = f"the deck on its host does not understand the request ({error})"
    except UserError as error:
        refusal = str(error)
    sys.stdout.buffer.write(json.encode(TypeReply(refusal)))
