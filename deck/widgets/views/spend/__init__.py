"""The Spend view: dollars and tokens over all history."""
