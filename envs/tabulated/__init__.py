"""Someone else's env behind the interface of a solvable one, by way of copies of it."""
