"""The merge gate's decisions, from an event and a pull request's state. It does no I/O."""
