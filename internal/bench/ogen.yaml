# The client alone, without the OpenTelemetry calls that ogen adds by default.
generator:
  features:
    disable_all: true
    enable: [paths/client]
