"""What the gate stores on GitHub, and how it is read back."""
