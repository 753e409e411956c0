"""Commands that search, keep and delete history."""
