"""What tests share: builders of records, a process table, and ways to run deck."""
