"""One package for each way in which an NPU works. Each turns a graph into candidate schedules."""
