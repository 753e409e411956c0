"""Files that come in and go out: scenes, agent-tracer logs, AgentFlow traces and OTLP."""
