"""What panels are drawn with: lines, colours, a canvas and the base widget."""
