"""The contracts between a task, a method and what the method learns."""
