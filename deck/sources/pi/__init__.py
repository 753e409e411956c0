"""pi, and omp (oh-my-pi), which grew from it and shares its record format."""
