"""`make calibrate`: the gate's error rates, on real pull requests to torch's source."""
