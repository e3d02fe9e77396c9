"""The packages that know an operator whose objects stand for something outside the cluster."""

OPERATORS: list[str] = []
