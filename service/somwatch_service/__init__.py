"""The somwatch service: store, worker, REST API, dashboard and command line."""
