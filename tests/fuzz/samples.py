"""A small, well-formed run for each thing that deck parses. One that is no engine's returns its path."""

import json
import shutil
from pathlib import Path

from deck.exchange.bundled import bundled_scenes
from tests.support import bus
from tests.support import opencode as oc
from tests.support.antigravity import busy_family as antigravity_family
from tests.support.claude import START
from tests.support.claude import Transcript as ClaudeTranscript
from tests.support.cline import busy_family as cline_family
from tests.support.codex import Rollout
from tests.support.copilot import busy_family as copilot_family
from tests.support.gemini import busy_family as gemini_family
from tests.support.hermes import Hermes
from tests.support.kilo import forked_family, store_in
from tests.support.kimi import busy_family as kimi_family
from tests.support.omp import Transcript as OmpTranscript
from tests.support.opencode_v2 import StoreV2
from tests.support.qwen import busy_family as qwen_family
from tests.support.work import edit, write

TESTS = Path(__file__).parent.parent


def antigravity(home):
    antigravity_family(home)


def cline(home):
    cline_family(home)


def claude(home):
    root = ClaudeTranscript.root(home).prompt()
    child = root.spawn("a1", "Look around")
    child.result(child.call(), "Permission to use Bash has been denied.", error=True)
    child.reply()
    root.collect(child)
    write(edit(root, "cart.py", " a", "-b", "+c"), "notes.md", "# Notes\n")
    root.result(root.call("TodoWrite", {"todos": [{"content": "Round once", "status": "pending"}]}))
    root.result(root.call("Bash", {"command": "git commit -m Round"}), "[main 1a2b3c4] Round")
    root.call("AskUserQuestion", {"questions": [{"question": "Ship it?"}]})
    root.pid_file(status="waiting")


def codex(home):
    root = Rollout.root(home).turn("Ship it")
    child = root.spawn("tests")
    child.ran(child.run("make"), "no", 2)
    child.spend(10, 5)
    root.send(child, "Hurry")
    child.finish()
    root.spend(20, 5)
    root.entitle("Shipping")
    root.fail("Overloaded")


def omp(home):
    root = OmpTranscript.root(home).prompt()
    child = root.child("Docs")
    child.tool()
    root.send("Docs", "Hurry")
    child.receive("Main", "Hurry")
    child.give()
    root.hear_from("Docs")
    root.reply()
    OmpTranscript.of_pi(home, "other").prompt().reply()


def opencode(home):
    store = oc.Store(home)
    root = store.session("Ship it")
    root.prompt()
    root.request()
    root.result(root.call(command="make"), error="No such file")
    root.task()
    root.finish()
    root.answer()
    store.close()


def opencode_v2(home):
    store = StoreV2(home, upgraded=True)
    older = store.session("Before").prompt().answer()
    root = store.session_v2("Ship it", id=older.id).prompt().say("Hm", "reasoning")
    root.result(root.call(command="make"), error=("permission.rejected", "Not now"))
    root.result(root.call("edit", path="a.py"), files=[{"file": "a.py", "patch": "@@ -1 +1 @@\n-a\n+b\n"}])
    call, child = root.subagent()
    root.returned(call, child.answer(), "Done").finish()
    root.row("compaction", {"status": "completed", "reason": "auto", "summary": "So far"})
    root.answer().enqueue("More")
    store.close()


def hermes(home):
    store = Hermes(home / ".hermes")
    for name, parent in [("root", None), ("child", "root")]:
        store.session(name, parent, input_tokens=10, output_tokens=5, model="claude-sonnet-4-5")
        store.say("user", "Fix the cart")
        store.call()
        store.result(output="no", exit_code=1)
        store.say("assistant", "Done.")
    store.end()
    store.job()
    store.run("failed")
    store.tick(START)


def copilot(home):
    copilot_family(home)


def gemini(home):
    gemini_family(home)


def kilo(home):
    forked_family(store := store_in(home))
    store.close()


def kimi(home):
    kimi_family(home)


def qwen(home):
    qwen_family(home)


def spool(home):
    bus.spool(bus.event("first", "spawned"))
    [path] = (home / ".local/share/deck").rglob("*.jsonl")
    with path.open("ab") as file:
        file.write((TESTS / "bus/samples/v1-20260624-0000.jsonl").read_bytes())


def scene(home):
    return shutil.copyfile(bundled_scenes()["seven-verbs"], home / "scene.json")


def export(home):
    return shutil.copyfile(TESTS / "exchange/version-1.json", home / "export.json")


def tracer(home):
    verbs = ["ask", "spawn", "refuse", "done"] * 2
    messages = [
        {"from": "ab"[n % 2], "to": "ba"[n % 2], "verb": verb, "subject": "a cache", "why": "No", "t": n}
        for n, verb in enumerate(verbs)
    ]
    (path := home / "log.jsonl").write_text("".join(f"{json.dumps(message)}\n" for message in messages))
    return path


def trace(home):
    def node(kind, name, start, *children):
        times = {"startTime": 1_780_000_000_000 + start, "endTime": 1_780_000_000_900 - start}
        return {"type": kind, "name": name, **times, "children": children, "state": {"tokenCost": 7}}

    nodes = {
        "a": node("agent", "lead", 0, "b", "c"),
        "b": node("tool", "get", 9),
        "c": node("subagent", "s", 20),
    }
    (path := home / "trace.json").write_text(json.dumps({"id": "run", "rootNodeId": "a", "nodes": nodes}))
    return path
