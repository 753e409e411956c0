"""Acts on agents: attaches to their terminals, and types into them."""
