"""Calling the flows from a command or from another flow, and waiting for them no longer than their time-out."""
