"""The review: an agent's files and diff, with seen marks and remarks."""
