"""DNS records in all clouds. `rule` says which go, and `sweep` lists and deletes them through a cloud's `Dns`."""
