"""The steps that delete one machine."""
