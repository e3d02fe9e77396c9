"""What every step passes through: the run, the wait loop and the plan. It knows no step, system or cloud by name."""
