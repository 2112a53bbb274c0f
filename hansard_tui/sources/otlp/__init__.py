"""OpenTelemetry traces in OTLP/JSON."""
