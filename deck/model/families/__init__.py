"""Who descends from whom, and the statuses that follow from that."""
