"""The Textual app: its screens, and the controllers behind them."""
