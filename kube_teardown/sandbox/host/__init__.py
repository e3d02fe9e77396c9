"""The sandbox's processes and folders on this machine."""
