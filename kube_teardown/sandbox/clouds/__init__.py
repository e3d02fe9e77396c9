"""Stand-ins for clouds."""
