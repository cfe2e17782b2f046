"""Running `setup` for each side, and reusing a build where that is safe."""
