"""Running cases on targets: the plan, the worker processes, and the stores of exports."""
