"""Normal behaviour, fault regions, drift and sensor health; the model and its file."""
