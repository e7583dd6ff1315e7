"""Tables as students save them: read without running any code, and held against the answer key."""
