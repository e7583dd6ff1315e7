"""The answer key, and what any policy earns and loses against it."""
