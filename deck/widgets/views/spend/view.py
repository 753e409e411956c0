"""The Spend view: dollars and tokens over all history and all hosts, and the agents behind each bar."""

from collections.abc import Sequence

from textual import events

from deck.analysis.cost.periods import PERIODS
from deck.analysis.cost.usage import Request, Usage, UsageRow
from deck.model.origin import LOCAL
from deck.present import units
from deck.present.agent_filter import AgentFilter
from deck.widgets.actions import bindings
from deck.widgets.kit.line import Line, Span, cut, first_that_fits, joined, paragraph, side_by_side
from deck.widgets.kit.tabs import page_tabs
from deck.widgets.messages import Select
from deck.widgets.panel import ScrollPanel
from deck.widgets.panels.limits import window_lines, windows_of
from deck.widgets.state import DeckState
from deck.widgets.views.spend.charts import AXIS_WIDTH, Measure, cache_share, dollars, plot
from deck.widgets.views.spend.figures import Figures
from deck.widgets.views.spend.table import BarTable

PAGES = (*PERIODS, "project", "model", "engine", "host", "session")
SIDE_BY_SIDE_FROM = 130
MOST_ROWS = 200  # of sessions or agents
DAYS = Request("day")


class Spend(ScrollPanel):
    BINDINGS = bindings("left", "right", "open", "back", "measure")

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._figures, self._measure = Figures(state), Measure(in_tokens=False)
        self._page, self._in_agents = PAGES[0], False
        self._tables = {page: BarTable("choose") for page in PAGES}
        self._agents = BarTable("choose_agent")
        self._titles: dict[str, str] = {}

    def on_mount(self) -> None:
        self.start_worker(self._figures.keep_surveying)
        self.start_worker(self._figures.keep_asking)

    def on_hide(self, event: events.Hide) -> None:
        self.state.agents_wanted.pop("spend", None)

    # What is asked of the ledgers

    @property
    def _bars(self) -> BarTable:
        return self._tables[self._page]

    @property
    def _bars_request(self) -> Request:
        return _request_for(self._page)

    @property
    def _next_page(self) -> str:
        return PAGES[(PAGES.index(self._page) + 1) % len(PAGES)]

    def _within_bar(self, by: str) -> Request | None:
        bar, most = self._bars.current, MOST_ROWS if by == "agent" else None
        if bar and self._page in PERIODS:
            return Request(by, bar.start, bar.end, most=most)
        return Request(by, only=((self._page, bar.name),), most=most) if bar else None

    def _plot_request(self, width: int) -> Request | None:
        """Of a period's page, all of them. Else the chosen row, in the shortest periods that all fit."""
        if self._page in PERIODS:
            return self._bars_request
        dated = [row for row in self._rows(DAYS) if row.name]
        days = (dated[-1].end - dated[0].start) / 86_400 / max(width - AXIS_WIDTH - 1, 1) if dated else 0
        return self._within_bar("day" if days <= 1 else "week" if days <= 7 else "month")

    def _rows(self, request: Request | None) -> list[UsageRow]:
        usage = self._figures.get(request) if request else None
        return usage.rows if usage else []

    def prepare(self) -> None:
        width, rows = self.size.width, self._rows(self._bars_request)
        self._bars.show(rows[::-1] if self._page in PERIODS else rows)
        agents = self._within_bar("agent") if self._in_agents or width >= SIDE_BY_SIDE_FROM else None
        self._agents.show(self._rows(agents))
        shown = [DAYS, self._bars_request, agents, self._plot_request(width)]
        self._figures.want([*filter(None, shown), _request_for(self._next_page)])
        self._ask_for_titles(self._agents.in_view if agents else ())

    def _ask_for_titles(self, agents: Sequence[UsageRow]) -> None:
        """The ledger holds no text, so an agent from before the screen's range is fetched for its title."""
        shown = [*agents, *(self._bars.in_view if self._page == "session" else ())]
        wanted = [row.name for row in shown if not (_is_gone(row) or self._title(row.name))]
        if self.state.hosts and wanted != self.state.agents_wanted.get("spend", []):
            self.state.agents_wanted["spend"] = wanted
            self.state.changed()

    def _title(self, agent_id: str) -> str:
        if agent := self.state.present.get(agent_id):
            self._titles[agent_id] = agent.label
        return self._titles.get(agent_id, "")

    # Actions

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "open":
            return (self._agents if self._in_agents else self._bars).current is not None
        return self._in_agents if action == "back" else True

    def footer_label(self, action: str) -> str | None:
        other_measure = "dollars" if self._measure.in_tokens else "tokens"
        opening = "go to it" if self._in_agents else "agents"
        return {"open": opening, "measure": other_measure, "right": "group by"}.get(action)

    def move(self, lines: int) -> None:
        (self._agents if self._in_agents else self._bars).move(lines)

    def action_page(self, name: str) -> None:
        self._page, self._in_agents = name, False

    def action_left(self) -> None:
        self.action_page(self._page if self._in_agents else PAGES[PAGES.index(self._page) - 1])

    def action_right(self) -> None:
        self.action_page(self._next_page)

    def action_measure(self) -> None:
        self._measure = Measure(not self._measure.in_tokens)

    def action_back(self) -> None:
        self._in_agents, self._agents.chosen = False, None

    def action_choose(self, name: str) -> None:
        current = self._bars.current
        self._in_agents = current is not None and name == current.name and not self._in_agents
        self._bars.chosen, self._agents.chosen = name, None

    def action_choose_agent(self, name: str) -> None:
        self._in_agents, self._agents.chosen = True, name
        self.action_open()

    def action_open(self) -> None:
        bar, agent, state = self._bars.current, self._agents.current, self.state
        if not self._in_agents:
            self._in_agents, self._agents.chosen = True, None
            self._bars.chosen = bar.name if bar else None  # so that it stays, whatever overtakes it
        elif agent and _is_gone(agent):
            state.say("Its transcript is gone. Only its spend is kept.")
        elif agent:
            state.widen_to(agent.start)
            state.filter, state.view = AgentFilter(), "tree"
            self.post_message(Select(agent.name))

    # Drawing

    def draw(self, width: int, height: int) -> list[Line]:
        whole = self._figures.get(DAYS)
        head = self._head(whole, width, height)
        if whole is None or not whole.rows:
            is_reading = self._figures.is_provisional(DAYS)
            text = "Reading all of history…" if is_reading else "No responses have been recorded."
            return [*head, *paragraph(text, width, "muted")]
        head.append(page_tabs(PAGES, self._page, width))
        is_beside = width >= SIDE_BY_SIDE_FROM
        if (rest := height - len(head)) >= 11 and (is_beside or not self._in_agents):
            head += self._plot(width, min(rest // 2, 14))
        height = max(height - len(head), 2)
        if not is_beside:
            return head + (self._draw_agents if self._in_agents else self._draw_bars)(width, height)
        room = (width - 1) // 2
        bars, agents = self._draw_bars(room, height), self._draw_agents(width - room - 1, height)
        return head + side_by_side(bars, agents, split_at=room, height=height)

    def _head(self, whole: Usage | None, width: int, height: int) -> list[Line]:
        lines = [self._totals(whole, width)] if whole and whole.rows else []
        if not self._figures.is_provisional(DAYS):
            missing = self._figures.missing.items()
            lines += [cut([Span(f" Without {host}: {why}", "warning")], width) for host, why in missing][:2]
        windows = [window for window in windows_of(self.state) if not window.has_reset]
        for rows in window_lines(windows[: height // 8], self.state.clock, width):
            lines += rows
        return lines

    def _totals(self, whole: Usage, width: int) -> Line:
        total, figures = whole.total, self._figures
        cost = [Span(dollars(total), "title")]
        tokens = [Span(units.count(total.tokens.total), "title"), Span(" tokens", "muted")]
        cache = [Span(cache_share(total), "title"), Span(" from cache", "muted")]
        lost = (
            units.dollars(total.gone_cost) if total.gone_cost else f"{units.count(total.gone_tokens)} tokens"
        )
        gone = [Span(f"{lost} from transcripts that are gone", "muted")] if total.gone_responses else []
        unread = [Span(f"{units.plural(figures.problems, 'problem')}: see deck doctor", "warning")]
        is_short = bool(figures.missing)
        mark = "updating…" if figures.is_provisional(DAYS) else "partial" if is_short else ""
        state = [Span(mark, "warning")] if mark else []
        choices = (
            [cost, tokens, cache, gone, state, unread if figures.problems else []],
            [cost, tokens, cache, gone, state],
            [cost, tokens, cache, state],
            [cost, tokens, state],
            [cost, state],
        )
        return first_that_fits(([Span(" "), *joined(parts)] for parts in choices), width)

    def _plot(self, width: int, height: int) -> list[Line]:
        request, bar = self._plot_request(width), self._bars.current
        if request is None or bar is None:
            return [[] for _ in range(height)]
        is_period = self._page in PERIODS
        what = [Span(f" {'tokens' if self._measure.in_tokens else 'dollars'} a {request.by}", "muted")]
        whose = [] if is_period else [Span(": ", "muted"), *self._row_name(bar)]
        size, chosen = (width, height - 1), bar.name if is_period else None
        return [cut(what + whose, width), *plot(self._rows(request), request.by, self._measure, size, chosen)]

    def _draw_bars(self, width: int, height: int) -> list[Line]:
        if (usage := self._figures.get(self._bars_request)) is None:
            return paragraph("Adding up…", width, "muted")
        is_cut = self._page == "session" and len(usage.rows) == MOST_ROWS
        heading = f"the {MOST_ROWS} costliest" if is_cut else self._page
        look = "band" if self._in_agents else "selected"
        return self._bars.draw(heading, self._row_name, self._measure, (width, height), look)

    def _draw_agents(self, width: int, height: int) -> list[Line]:
        bar, count = self._bars.current, len(self._rows(self._within_bar("agent")))
        if not (bar and count):
            return paragraph("Adding up…", width, "muted")
        agents = f"the {count} costliest agents" if count == MOST_ROWS else units.plural(count, "agent")
        heading, look = f"{self._row_name(bar)[0].text}: {agents}", "selected" if self._in_agents else ""
        return self._agents.draw(heading, self._row_name, self._measure, (width, height), look)

    def _row_name(self, row: UsageRow) -> Line:
        if not row.host:
            return [Span(row.name or "?")]
        engine, _, native_id = row.name.partition(":")
        where = [row.project, "" if row.host == LOCAL else f"@{row.host}", "(gone)" if _is_gone(row) else ""]
        title = self._title(row.name) or f"{engine} {native_id[:8]}"
        return [Span(title), Span(f"  {' '.join(filter(None, where))}", "muted")]


def _request_for(page: str) -> Request:
    return Request(page, most=MOST_ROWS if page == "session" else None)


def _is_gone(row: UsageRow) -> bool:
    return row.totals.gone_responses == row.totals.responses
