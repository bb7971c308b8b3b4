# Copied into the project's .dagster folder on first use. Edit that copy.
telemetry:
  enabled: false
nux:
  enabled: false
python_logs:
  managed_python_loggers: [wildfire_pipeline]
  python_log_level: INFO
concurrency:
  runs:
    max_concurrent_runs: 4
