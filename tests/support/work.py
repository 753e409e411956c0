"""Edits in a Claude Code transcript."""


def edit(agent, name, *lines, error=False):
    path = f"{agent.common['cwd']}/{name}"
    call = agent.call("Edit", {"file_path": path, "old_string": "x", "new_string": "y"})
    result = {"filePath": path, "structuredPatch": [{"oldStart": 3, "newStart": 3, "lines": lines}]}
    return agent.result(call, error=error, toolUseResult="Error" if error else result)


def write(agent, name, content):
    path = f"{agent.common['cwd']}/{name}"
    call = agent.call("Write", {"file_path": path, "content": content})
    result = {"type": "create", "filePath": path, "content": content, "structuredPatch": []}
    return agent.result(call, toolUseResult=result)
