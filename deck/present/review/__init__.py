"""What an agent said and changed: its conversation, its work, its diff, and remarks on that."""
