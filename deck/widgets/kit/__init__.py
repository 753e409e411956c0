"""What panels are drawn with: lines, colours and a canvas. Nothing here knows the state."""
