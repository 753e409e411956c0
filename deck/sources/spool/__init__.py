"""The spool: what self-reporters have said, as files that the collector tails."""
