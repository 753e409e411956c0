import psutil

from deck.control.spare_clients import SpareClients
from deck.control.tmux import Server, run_script


async def test_a_spare_runs_a_script_with_no_new_process_and_none_is_left(tmux, monkeypatch):
    pane = tmux.start(["cat"])
    server, clients, before = Server(tmux.socket), SpareClients(), set(psutil.Process().children())
    await clients.start(server, 2)
    with monkeypatch.context() as patch:
        patch.delattr("deck.hosts.local.spawn")
        assert await run_script(clients, server, f"display -p -t '{pane}' '#{{pane_id}}'") == f"{pane}\n"
    await clients.end_unused()
    assert set(psutil.Process().children()) <= before
