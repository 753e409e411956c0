"""The Textual app: screens, actions and keys."""
