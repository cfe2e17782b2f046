"""Pure: from an event and a pull request's state to what the bot does."""
