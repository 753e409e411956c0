"""One module a part of the app's behaviour."""
