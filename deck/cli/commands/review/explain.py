import click

from deck.cli.options import json_option
from deck.cli.scope import Scope, scope_options

TOPICS = ("summary", "failures", "anomaly", "fixes")


@click.command("explain")
@click.argument("topic", type=click.Choice(TOPICS))
@scope_options
@click.option("--alert", "alert_id", metavar="ID", help="The one alert to explain, from `deck check`.")
@click.option("--show-prompt", is_flag=True, help="Print what would be sent, and send nothing.")
@click.option("--again", is_flag=True, help="Ask even if an answer is cached.")
@json_option
def command(
    scope: Scope, topic: str, alert_id: str | None, show_prompt: bool, again: bool, as_json: bool
) -> None:
    """Ask your own model about the mined facts.

    The prompt is piped to explain.command in the config, such as ["claude", "-p"] or ["llm"].

    \b
    Examples:
      deck explain failures --since 7d
      deck explain anomaly --alert 3fa9c1
      deck explain fixes --show-prompt
    """
    from deck.analysis.explain.model_command import PROJECT, ask
    from deck.analysis.explain.model_prompt import PromptInput, prompt_for
    from deck.analysis.guards.alert_sets import dismissals
    from deck.analysis.mining.mined import mine
    from deck.analysis.mining.profiles import RunProfiles
    from deck.analysis.mining.runs import FleetSnapshot
    from deck.cli.reports.alerts import alerts_in, named
    from deck.cli.reports.load import load
    from deck.cli.reports.output import print_json, warn_of
    from deck.config.sections.explain import Section
    from deck.model.text import clean
    from deck.present.units import iso, moment

    if alert_id and topic not in ("anomaly", "fixes"):
        raise click.UsageError("--alert goes with anomaly or fixes")
    loaded, dismissed = load(scope), dismissals().ids()
    section, alerts = loaded.config.get(Section), alerts_in(scope, loaded)
    alerts = [named(alerts, alert_id)] if alert_id else [one for one in alerts if one.id not in dismissed]
    # Asking an engine leaves a run, which must not change the next prompt.
    frame = loaded.frame.only(lambda root: root.project != PROJECT)
    mined = mine(FleetSnapshot(loaded.fleet, frame).runs(), RunProfiles.load())
    prompt = prompt_for(topic, PromptInput(loaded.fleet, loaded.frame, mined, alerts))
    warn_of(loaded.fleet.problems())
    if prompt and not show_prompt and not section.command:
        advice = (
            'is not set. Give a command that reads a prompt, such as ["claude", "-p"], or use --show-prompt'
        )
        raise loaded.config.error("explain.command", advice)
    opinion = ask(section, prompt, again=again) if prompt and not show_prompt else None
    if as_json:
        answer = opinion and {"text": opinion.text, "at": iso(opinion.asked), "cached": opinion.cached}
        print_json(topic=topic, prompt=prompt, opinion=answer)
    elif prompt is None:
        what = (
            {"failures": "failures", "anomaly": "alerts or deviations"}.get(topic) if mined.runs else "runs"
        )
        click.echo(f"No {what} in this range, so nothing was asked.", err=True)
    elif opinion:
        cached = f", cached from {moment(opinion.asked)}" if opinion.cached else ""
        click.secho(clean(f"A model's opinion ({section.command[0]}{cached}). It may be wrong."), bold=True)
        click.echo(f"\n{opinion.text}")
    else:
        click.echo(prompt, nl=False)
