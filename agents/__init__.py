"""Whatever chooses actions, and its judge."""
