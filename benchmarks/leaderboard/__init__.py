"""The leaderboard: it runs every entry itself, and measures it against the answer key."""
