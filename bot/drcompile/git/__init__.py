"""Running git: reading the user's repository, and making private copies of it."""
