"""What `deck check` prints."""

from collections.abc import Sequence

import click

from deck.analysis.guards.alert_command import announce
from deck.analysis.guards.alert_sets import ALERT_ID, dismissals
from deck.analysis.guards.alerts import Alert, limit_text
from deck.analysis.guards.guards import Guards
from deck.cli.reports.baselines import profiles_for
from deck.cli.reports.load import LoadedFleet, load
from deck.cli.reports.output import print_json, problems_json, warn_of
from deck.cli.scope import Scope
from deck.config.sections.guards import Section
from deck.model.problems import UserError
from deck.model.text import clean
from deck.present import units
from deck.present.outline import place_of


def alerts_in(scope: Scope, loaded: LoadedFleet) -> list[Alert]:
    guards = Guards(loaded.fleet, loaded.config.get(Section), profiles_for(scope, loaded))
    guards.update(loaded.frame)
    return guards.alerts


def report(scope: Scope, *, dismissed: bool, notify: bool, as_json: bool) -> bool:
    """True if any alert stands, or a host that could not be read may have one."""
    loaded, gone = load(scope), dismissals().ids()
    on_alert, problems = loaded.config.get(Section).on_alert, loaded.fleet.problems()
    if notify and not on_alert:
        raise loaded.config.error("guards.on_alert", 'is not set. Give a command, such as ["my-pager"]')
    found = [(alert, agent) for alert in alerts_in(scope, loaded) if (agent := loaded.frame.get(alert.agent))]
    standing = [(alert, agent) for alert, agent in found if alert.id not in gone]
    down = {host: why for host, why in loaded.links.items() if why}
    shown = found if dismissed else standing
    if as_json:
        rows = [
            {**alert.as_json(), "run": agent.root.id, "label": agent.label, "dismissed": alert.id in gone}
            for alert, agent in shown
        ]
        print_json(alerts=rows, problems=problems_json(problems), hosts_down=down)
    else:
        for alert, agent in shown:
            guard = click.style(alert.guard + ("" if alert.certain else "~"), bold=True)
            who = "  ".join(filter(None, map(clean, (agent.label, place_of(agent), agent.id))))
            mark = "  (dismissed)" if alert.id in gone else ""
            click.echo(f"{guard}  {who}{mark}\n  {clean(alert.why)}")
            click.echo(
                "  " + "   ".join(filter(None, (units.moment(alert.t), limit_text(alert), f"id {alert.id}")))
            )
        count = units.plural(len(standing), "alert") if standing else "No alerts"
        rest = f", and {len(found) - len(standing)} dismissed" if len(found) > len(standing) else ""
        unread = f" Not checked: {clean(', '.join(down))}." if down else ""
        click.echo(f"{count} in {units.plural(len(loaded.frame.roots), 'run')}{rest}.{unread}", err=True)
    warn_of(problems)
    if notify:
        announce(on_alert, standing)
    return bool(standing or down)


def named(alerts: Sequence[Alert], prefix: str) -> Alert:
    found = {alert.id: alert for alert in alerts if prefix and alert.id.startswith(prefix.lower())}
    if len(found) > 1:
        raise UserError(f"{prefix} could be {', '.join(sorted(found)[:5])}. Type more of it")
    if not found:
        raise UserError(f"no alert in this range has the id {prefix!r}. See `deck check --all --dismissed`")
    return found.popitem()[1]


def change_dismissals(scope: Scope, dismiss: Sequence[str], restore: Sequence[str]) -> None:
    """A whole id needs no alert in range: the hook names alerts that its refusal has kept from arising."""
    whole, marks = all(map(ALERT_ID.fullmatch, [*dismiss, *restore])), dismissals()
    alerts = [] if whole else alerts_in(scope, load(scope))

    def ids(typed: Sequence[str]) -> set[str]:
        if "all" in typed:
            return {alert.id for alert in alerts}
        return {name if ALERT_ID.fullmatch(name) else named(alerts, name).id for name in typed}

    to_dismiss, to_restore = ids(dismiss), ids(restore) & marks.ids()
    if dismiss:
        click.echo(f"Dismissed {units.plural(sum(map(marks.add, to_dismiss)), 'alert')}.", err=True)
    for alert in to_restore:
        marks.remove(alert)
    if restore:
        click.echo(f"Restored {units.plural(len(to_restore), 'alert')}.", err=True)
