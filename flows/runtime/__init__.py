"""What a flow run needs around its steps: guards, artifacts, events, and the link to the command that started it."""
