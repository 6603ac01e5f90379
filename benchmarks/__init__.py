"""Speed, accuracy and crash benchmarks. `make bench` runs the speed ones."""
