"""Events, agents, the fleet and its frames. Pure: no I/O and no clock."""
