import asyncio
import os
from contextlib import asynccontextmanager
from tempfile import TemporaryDirectory

import pytest
from aiohttp import web
from msgspec.structs import replace

from deck.config.file import Config
from deck.control.executor import answer_prompt, read_prompt
from deck.control.requests import AnswerPrompt
from deck.model.problems import UserError
from deck.model.prompts import ALLOW, DENY, Answer, Unconfirmed
from deck.model.status import PromptKind
from deck.sources.live.answers import PromptRef
from tests.support.codex import Rollout


def reference(engine, session, name, **fields):
    agent = f"{engine}:{session}"
    return PromptRef(
        id=name,
        kind=PromptKind.PERMISSION,
        engine=engine,
        agent=agent,
        owner=agent,
        engines_id=name,
        **fields,
    )


async def read(ref):
    return await asyncio.to_thread(read_prompt, ref, Config.load())


async def answer(ref, prompt, given):
    return await asyncio.to_thread(answer_prompt, AnswerPrompt(ref, prompt.digest, "", given), Config.load())


@asynccontextmanager
async def serving(handle, site, *address):
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handle)
    await (runner := web.AppRunner(app)).setup()
    try:
        await site(runner, *address).start()
        yield runner.addresses[0]
    finally:
        await runner.cleanup()


async def test_codex_gets_the_answer_under_the_id_of_the_request_that_was_shown(home):
    rollout, heard = Rollout.root(home).turn("Ship it"), []
    thread = rollout.id.removeprefix("codex:")
    pending = {4: "make one", 5: "make two"}

    async def daemon(request):
        await (link := web.WebSocketResponse()).prepare(request)
        async for message in link:
            heard.append(call := message.json())
            if "result" in call:
                del pending[call["id"]]
                rollout.completed("CommandExecution", id=f"exec-{call['id']}", status="declined")
            elif "id" in call:
                await link.send_json({"id": call["id"], "result": {"data": [thread]}})
            for number, command in pending.items() if call.get("method") == "thread/resume" else ():
                params = {"threadId": thread, "turnId": "t", "itemId": f"exec-{number}", "cwd": "/work"}
                params |= {"command": f"/bin/bash -lc '{command}'", "grantRoot": "/"}
                await link.send_json(
                    {"id": number, "method": "item/commandExecution/requestApproval", "params": params}
                )
        return link

    with TemporaryDirectory() as short:  # a socket's path must be
        (folder := home / ".codex/app-server-control").mkdir(parents=True)
        (folder / "app-server-control.sock").symlink_to(f"{short}/daemon")
        async with serving(daemon, web.UnixSite, f"{short}/daemon"):
            first, second = (
                reference("codex", thread, f"exec-{n}/{n}", origin=os.path.realpath(rollout.path))
                for n in pending
            )
            prompt = await read(second)
            assert (prompt.command, prompt.folder, prompt.details) == ("make two", "/work", "grantRoot: /")
            assert not (await read(replace(second, is_subagent=True))).takes_reason
            await answer(second, prompt, Answer(DENY, reason="Not that"))
            assert heard[-2]["params"]["input"][0]["text"] == "Not that"
            assert heard[-1] == {"id": 5, "result": {"decision": "decline"}}
            prompt = await read(first)
            with pytest.raises(Unconfirmed, match="another answer"):
                await answer(first, prompt, Answer(ALLOW))
            with pytest.raises(UserError, match="has gone"):
                await read(first)


async def test_opencode_shows_its_own_diff_and_a_late_answer_is_not_a_success(home):
    diff, posted = "@@ -1 +1 @@\n-old\n+new\n", []
    request = {
        "sessionID": "ses_1",
        "permission": "edit",
        "always": ["*"],
        "metadata": {"filepath": "/a", "diff": diff},
    }
    pending = ["per_1", "per_2"]

    async def server(call):
        if call.method == "GET":
            return web.json_response(
                [request | {"id": name} for name in pending if call.path == "/permission"]
            )
        posted.append((call.path, await call.json()))
        pending.pop(0)
        return web.json_response(True, status=200 if pending else 404)

    async with serving(server, web.TCPSite, "127.0.0.1", 0) as (_, port):
        (home / ".config/deck").mkdir(parents=True)
        (home / ".config/deck/config.toml").write_text(
            f'[[opencode.servers]]\nurl = "http://127.0.0.1:{port}"\n'
        )
        first, second = (reference("opencode", "ses_1", name) for name in pending)
        prompt = await read(first)
        assert prompt.patches[0].hunks[0].lines == ("-old", "+new") and prompt.choices == (ALLOW, DENY)
        await answer(first, prompt, Answer(ALLOW))
        assert posted == [("/permission/per_1/reply", {"reply": "once"})]
        prompt = await read(second)
        assert prompt.rule == "edit *"
        with pytest.raises(Unconfirmed, match="404"):
            await answer(second, prompt, Answer(ALLOW))
