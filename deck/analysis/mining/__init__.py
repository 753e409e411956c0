"""Process mining: what runs do, in what order, how long it takes, and what is usual."""
