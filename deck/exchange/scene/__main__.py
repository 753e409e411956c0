"""Prints the JSON Schema of scenes."""

import json

from deck.exchange.scene.format import json_schema

print(json.dumps(json_schema(), indent=2))
