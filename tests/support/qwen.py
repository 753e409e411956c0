"""Writes Qwen Code's sessions. Each response is 10 tokens of input, 100 cached, and 25 of output."""

import json

from tests.support.gemini import CWD, START, Log


class Chat(Log):
    @classmethod
    def root(cls, home, id="root", start=START, step=1.0):
        chat = cls(home / f".qwen/projects/-work-shop/chats/{id}.jsonl", [start], step)
        chat.home, chat.session, chat.main, chat.id = home, id, chat, None
        return chat

    def write(self, type, parts=None, **fields):
        common = {"uuid": self.new_id(), "sessionId": self.session, "timestamp": self.now(), "type": type}
        place = {"cwd": CWD, "gitBranch": "totals", "agentId": self.id}
        return self.append({**common, **place, **({"message": {"parts": parts}} if parts else {}), **fields})

    def prompt(self, text="Fix the cart"):
        return self.write("user", [{"text": text}])

    def telemetry(self, name="api_response", **fields):
        prompt_id = f"{self.session}#{self.id}#0" if self.id else f"{self.session}########0"
        counts = {"input": 110, "output": 25, "cached_content": 100, "thoughts": 5, "total": 135}
        event = {
            "event.name": f"qwen-code.{name}", "model": "qwen3-coder-plus", "prompt_id": prompt_id,
            "subagent_task_name": self.id,
            **{f"{kind}_token_count": n for kind, n in counts.items()}, **fields,
        }  # fmt: skip
        self.main.write("system", subtype="ui_telemetry", systemPayload={"uiEvent": event})
        return self

    def reply(self, text="Done.", *parts):
        usage = {"promptTokenCount": 110, "candidatesTokenCount": 25}
        return self.telemetry().write("assistant", [{"text": text}, *parts], usageMetadata=usage)

    def call(self, name="run_shell_command", args=None, id=None):
        self.calling = id or self.new_id()
        call = {"id": self.calling, "name": name, "args": args or {"command": "make"}}
        return self.reply("", {"functionCall": call})

    def result(self, output="ok", status="success", display=None):
        response = {"id": self.calling, "response": {"output" if status == "success" else "error": output}}
        result = {"callId": self.calling, "status": status, "resultDisplay": display}
        return self.write("tool_result", [{"functionResponse": response}], toolCallResult=result)

    def spawn(self, call, task="Look around"):
        self.call("agent", {"prompt": task}, call)
        folder = self.main.path.parent.with_name("subagents") / self.session
        child = Chat(folder / f"agent-helper-{call}.jsonl", self.clock, self.step)
        child.session, child.main, child.id = self.session, self.main, f"helper-{call}"
        child.meta = {
            "agentId": child.id, "parentSessionId": self.session, "parentAgentId": self.id, "toolUseId": call,
            "agentType": "helper", "description": task, "createdAt": self.now(),
        }  # fmt: skip
        return child.mark("running").prompt(task)

    def mark(self, status):
        meta = {**self.meta, "status": status, "lastUpdatedAt": self.now()}
        self.path.with_suffix(".meta.json").write_text(json.dumps(meta))
        return self

    def fork(self, id):
        fork = Chat.root(self.home, id, self.clock[0])
        for record in map(json.loads, self.path.read_text().splitlines()):
            fork.append({**record, "sessionId": id, "forkedFrom": {"sessionId": self.session}})
        return fork

    def pid_file(self, pid=42, **fields):
        (folder := self.home / ".qwen/sessions").mkdir(exist_ok=True)
        file = {"pid": pid, "sessionId": self.session, "cwd": CWD, "procStart": "boot:100", "pidNs": 1}
        (folder / f"{pid}.json").write_text(json.dumps({**file, "startedAt": START * 1000, **fields}))
        return self


def busy_family(home):
    root = Chat.root(home).prompt("Ünïcode 日本語").call().result("Exit Code: 2", "error")
    child = root.spawn("docs")
    child.spawn("deep").telemetry("api_error", status_code=400, error_message="Too long").mark("failed")
    child.result("Subagent execution failed.").reply("Found it").mark("completed")
    root.result("Found it").call("write_file", {"file_path": f"{CWD}/a.py", "content": "b\n"})
    root.result(display={"fileDiff": "@@ -0,0 +1 @@\n+b\n"}).call("todo_write")
    root.result(display={"type": "todo_list", "todos": [{"content": "Ship", "status": "completed"}]})
    root.reply("Done.", {"text": "All is well", "thought": True})
    root.fork("fork").prompt("Another way").reply()
    root.write("system", subtype="custom_title", systemPayload={"customTitle": "Cart fix"}).prompt("Again")
    return root.call().result("[Operation Cancelled] Reason: User did not allow tool call", "cancelled")
