"""The Insights view: what is mined from the runs in range."""
