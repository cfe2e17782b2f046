"""What the bot writes about other checks, stacks, `merge` and `revert`."""
