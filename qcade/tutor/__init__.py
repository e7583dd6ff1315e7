"""Watches a student's own loop change a table, and works out what it does."""
