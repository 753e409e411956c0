"""What deck keeps of all history."""
