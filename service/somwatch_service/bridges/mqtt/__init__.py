"""MQTT, on paho-mqtt."""
