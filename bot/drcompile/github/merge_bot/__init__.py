"""The reads and writes behind `gate/merge_bot/`."""
