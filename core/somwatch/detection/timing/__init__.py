"""Time: the order of readings, stops, and the sampling period. For files and the stream alike."""
