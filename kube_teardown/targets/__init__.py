"""What opening a target gives: its identity and spec, and where it has them a record, a lock and a workload."""
