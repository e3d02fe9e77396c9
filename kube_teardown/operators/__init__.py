"""Operators, whose objects own something outside the cluster. Each has one file, and a line in `tables/operators.py`.

`operator` says what such a file declares, and `survey` finds their objects in a cluster.
"""
