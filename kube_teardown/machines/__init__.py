"""What all machine systems share. Each system's own code is under `systems/`."""
