"""From MQTT brokers and OPC UA servers to the streams. Nothing here knows how readings are judged."""
