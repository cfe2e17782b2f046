"""The other ways of measuring that Dr. Compile is compared with."""
