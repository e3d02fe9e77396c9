"""What a teardown must keep, worked out once for all steps, and the writes that make it safe."""
