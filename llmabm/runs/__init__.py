"""Running a scenario, and the folder and report that a run leaves."""
