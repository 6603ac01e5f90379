"""The REST interface. It keeps no state of its own, so any replica gives the same answer."""
