"""What the server sends out unasked: webhook posts, and OTLP traces."""
