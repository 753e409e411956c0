"""The words with which engines say who refused a call."""

import pytest

from deck.sources.registry import description_of


@pytest.mark.parametrize(
    ("engine", "error", "by"),
    [
        ("gemini", 'Tool execution for "add (shop MCP Server)" denied by policy.', "rule"),
        ("gemini", 'Tool execution for "Shell" requires user confirmation, which is not supported', "rule"),
        ("gemini", "Agent execution stopped by hook: no", "hook"),
        ("qwen", "Tool execution blocked by hook", "hook"),
        ("qwen", 'Permission denied by hook for "edit"', "hook"),
        ("kimi", 'Tool "Bash" was not run because the user rejected the approval request (late).', "human"),
        ("cline", "Tool editor was blocked by a runtime hook", "hook"),
    ],
)
def test_who_refused(engine, error, by):
    assert description_of(engine).refusal_in(error).by == by
