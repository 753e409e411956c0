"""Starts, resumes and stops agents."""
